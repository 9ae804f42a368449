"""Code tasks. An exercise's constants are drawn afresh, and its reference solution supplies every expected value."""

import functools
import inspect
import itertools
import random
from collections import Counter
from collections.abc import Callable
from typing import Any, TypeVar

from samplemore_nb.tasks.generators.template import Template
from samplemore_nb.tasks.task import Task

_EXAMPLES, _HIDDEN = 3, 60
_PRIME = 1_000_000_007

Inputs = Callable[[random.Random, int], tuple[Any, ...]]  # the arguments of one call, of about the given size
Solution = TypeVar("Solution", bound=Callable[..., Any])

TEMPLATES: dict[int, dict[str, Template]] = {level: {} for level in range(1, 6)}


def _exercise(level: int, inputs: Inputs, goal: str, **constants: Any) -> Callable[[Solution], Solution]:
    """Registers a reference solution, whose keyword-only parameters are drawn from the choices in `constants`."""

    def register(solution: Solution) -> Solution:
        name = solution.__name__
        parameters = ", ".join(p for p in inspect.signature(solution).parameters if p not in constants)

        def template(rng: random.Random) -> Task:
            drawn = {key: rng.choice(choices) for key, choices in constants.items()}

            def case(size: int) -> tuple[str, str]:
                arguments = inputs(rng, size)
                return f"{name}({', '.join(map(repr, arguments))})", repr(solution(*arguments, **drawn))

            by_result = {result: call for call, result in (case(rng.randint(3, 6)) for _ in range(12))}
            examples = {call: result for result, call in list(by_result.items())[:_EXAMPLES]}
            hidden = dict(case(size // 3) for size in range(_HIDDEN))
            shown = "\n".join(f"{call} == {result}" for call, result in examples.items())
            prompt = f"Write a Python function `{name}({parameters})` that {goal.format(**drawn)}\n\nExamples:\n{shown}"
            tests = "\n".join(f"assert {call} == {result}" for call, result in hidden.items() if call not in examples)
            params = {"entry_point": name, "examples": list(examples)}
            return Task("", prompt, tests, "code", grader_params=params, metadata={"constants": drawn})

        TEMPLATES[level][name] = template
        return solution

    return register


def _numbers(rng: random.Random, size: int) -> tuple[list[int]]:
    return ([rng.randint(-6, 14) for _ in range(size)],)


def _text(alphabet: str, count: int = 1) -> Inputs:
    return lambda rng, size: tuple("".join(rng.choices(alphabet, k=size + i)) for i in rng.sample(range(count), count))


def _number(scale: int) -> Inputs:
    return lambda rng, size: (rng.randint(size * scale // 2, size * scale),)


def _huge(rng: random.Random, size: int) -> tuple[int]:
    return (rng.randint(1, 4 * size + 1 if size <= 6 else 10 ** min(size, 18)),)


def _intervals(rng: random.Random, size: int) -> tuple[list[list[int]]]:
    return ([[start, start + rng.randint(0, 8)] for start in rng.choices(range(7 * size + 1), k=size // 2 + size % 2)],)


def _maze(rng: random.Random, size: int) -> tuple[list[str]]:
    side = size // 3 + 2
    cells = "." + "".join(rng.choices(".#", [2, 3], k=side * side - 2)) + "."
    return ([cells[row * side : (row + 1) * side] for row in range(side)],)


def _expression(rng: random.Random, size: int) -> tuple[str]:
    if size <= 1:
        return (str(rng.randint(0, 20)),)
    left = rng.randint(1, size - 1)
    text = _expression(rng, left)[0] + rng.choice("+-*") + _expression(rng, size - left)[0]
    return (f"({text})" if rng.random() < 0.25 else text,)


@_exercise(1, _numbers, "returns how many of the numbers are greater than {k}.", k=range(10))
def count_above(numbers: list[int], *, k: int) -> int:
    return sum(n > k for n in numbers)


@_exercise(1, _numbers, "returns the sum of the numbers that are multiples of {k}.", k=range(2, 7))
def sum_multiples(numbers: list[int], *, k: int) -> int:
    return sum(n for n in numbers if n % k == 0)


@_exercise(1, _numbers, "returns the list with each negative number replaced by {k}.", k=range(1, 100))
def replace_negatives(numbers: list[int], *, k: int) -> list[int]:
    return [k if n < 0 else n for n in numbers]


@_exercise(1, _text("aAbBeEtT"), "returns how often the letter {k} is in the text, in either case.", k="abet")
def count_letter(text: str, *, k: str) -> int:
    return text.lower().count(k)


@_exercise(1, _text("abcdeXYZ"), "returns the text with its first {k} characters in upper case.", k=range(2, 6))
def shout_start(text: str, *, k: int) -> str:
    return text[:k].upper() + text[k:]


@_exercise(2, _numbers, "returns the {k} largest different values, largest first (all, if fewer).", k=range(2, 7))
def top_values(numbers: list[int], *, k: int) -> list[int]:
    return sorted(set(numbers), reverse=True)[:k]


@_exercise(2, _numbers, "returns the length of the longest run of consecutive items that are all at least {k}.",
           k=range(8))  # fmt: skip
def longest_run(numbers: list[int], *, k: int) -> int:
    return max((len(list(run)) for high, run in itertools.groupby(numbers, lambda n: n >= k) if high), default=0)


@_exercise(2, _text("abmxyzQ !"), "moves each lower-case letter {k} places forward in the alphabet, wrapping from z "
           "to a, leaves other characters alone, and returns the result.", k=range(2, 25))  # fmt: skip
def shift_letters(text: str, *, k: int) -> str:
    return "".join(chr((ord(c) - ord("a") + k) % 26 + ord("a")) if c.islower() else c for c in text)


@_exercise(2, _numbers, "cuts the list into consecutive groups of {k} (the last may be shorter) and returns the list "
           "of their sums.", k=range(2, 6))  # fmt: skip
def group_sums(numbers: list[int], *, k: int) -> list[int]:
    return [sum(numbers[i : i + k]) for i in range(0, len(numbers), k)]


@_exercise(2, _text("abc"), "returns the text with only the first {k} occurrences of each character kept.", k=(2, 3, 4))
def limit_repeats(text: str, *, k: int) -> str:
    return "".join(c for i, c in enumerate(text) if text[:i].count(c) < k)


@_exercise(3, _text("aaaabb"), "returns the text with each maximal run of {k} or more equal characters replaced by its "
           "length followed by the character. Shorter runs stay as they are.", k=(2, 3, 4))  # fmt: skip
def compress(text: str, *, k: int) -> str:
    runs = ("".join(run) for _, run in itertools.groupby(text))
    return "".join(f"{len(run)}{run[0]}" if len(run) >= k else run for run in runs)


@_exercise(3, _intervals, "takes [start, end] lists in any order, merges those that overlap or have a gap of at most "
           "{k} (later start minus earlier end), and returns the result sorted by start.", k=range(1, 6))  # fmt: skip
def merge_close(intervals: list[list[int]], *, k: int) -> list[list[int]]:
    merged: list[list[int]] = []
    for start, end in sorted(intervals):
        if merged and start - merged[-1][1] <= k:
            merged[-1][1] = max(merged[-1][1], end)
        else:
            merged.append([start, end])
    return merged


@_exercise(3, _text("abcdef"), "returns the longest substring with at most {k} different characters; the earliest, if "
           "there is a tie.", k=(2, 3, 4))  # fmt: skip
def longest_window(text: str, *, k: int) -> str:
    windows = (text[i:j] for i, j in itertools.combinations(range(len(text) + 1), 2))
    return max((window for window in windows if len(set(window)) <= k), key=len, default="")


@_exercise(3, _numbers, "returns how many non-empty contiguous slices have a sum divisible by {k}.", k=range(3, 10))
def divisible_slices(numbers: list[int], *, k: int) -> int:
    remainders = Counter(total % k for total in itertools.accumulate(numbers, initial=0))
    return sum(count * (count - 1) // 2 for count in remainders.values())


@_exercise(4, _number(6), "returns the fewest coins worth {a}, {b} or {c} that add up to exactly the amount, or -1 if "
           "none do.", a=(3, 4, 5), b=(7, 8, 9), c=(11, 13, 17))  # fmt: skip
def fewest_coins(amount: int, *, a: int, b: int, c: int) -> int:
    fewest = {0: 0}
    for total in range(1, amount + 1):
        if options := [fewest[total - coin] for coin in (a, b, c) if total - coin in fewest]:
            fewest[total] = min(options) + 1
    return fewest.get(amount, -1)


@_exercise(4, _text("abc", 2), "returns the least cost of turning source into target, where inserting a character "
           "costs {a}, deleting one {b} and replacing one {c}.", a=(1, 2, 3), b=(4, 5), c=range(2, 8))  # fmt: skip
def edit_cost(source: str, target: str, *, a: int, b: int, c: int) -> int:
    row = [a * j for j in range(len(target) + 1)]
    for old in source:
        above, row = row, [row[0] + b]
        for j, new in enumerate(target):
            row.append(min(row[j] + a, above[j + 1] + b, above[j] + c * (old != new)))
    return row[-1]


@_exercise(4, _numbers, "returns the largest sum of items (perhaps none) whose positions are all at least {k} apart, "
           "where the list is a circle and distance is measured the shorter way round.", k=(2, 3, 4))  # fmt: skip
def best_spaced_sum(numbers: list[int], *, k: int) -> int:
    best = 0
    for first, value in enumerate(numbers):
        ending_at = {first: value}
        for i in range(first + k, min(len(numbers), len(numbers) + first - k + 1)):
            ending_at[i] = numbers[i] + max(total for j, total in ending_at.items() if j <= i - k)
        best = max(best, *ending_at.values())
    return best


@_exercise(4, _maze, "takes rows of '.' (open) and '#' (wall), and returns the fewest steps (up, down, left or right) "
           "from the top left to the bottom right that enter at most {k} walls, or -1.", k=(2, 3))  # fmt: skip
def shortest_escape(grid: list[str], *, k: int) -> int:
    cells = {(y, x): cell == "#" for y, row in enumerate(grid) for x, cell in enumerate(row)}
    walls = {(0, 0): 0}  # the fewest walls on a way to each cell within `steps`
    for steps in range(len(cells)):
        if max(cells) in walls:
            return steps
        for (y, x), used in list(walls.items()):
            for near in ((y + 1, x), (y - 1, x), (y, x + 1), (y, x - 1)):
                if near in cells and used + cells[near] < walls.get(near, k + 1):
                    walls[near] = used + cells[near]
    return -1


@_exercise(5, _huge, "returns how many integers from 1 to n (n <= 10**18) are divisible by {k} and do not have the "
           "digits {pair} next to each other in that order.", k=(3, 7, 11, 13), pair=range(11, 99))  # fmt: skip
def count_clean(n: int, *, k: int, pair: int) -> int:
    return _clean_endings(str(n), 0, 0, k, pair) - 1


@functools.lru_cache(maxsize=8192)
def _clean_endings(most: str, remainder: int, last: int, k: int, pair: int) -> int:
    """The ways to go on with digits that read `most` or less."""
    if not most:
        return int(remainder == 0)
    digits = [digit for digit in range(int(most[0]) + 1) if last * 10 + digit != pair]
    rests = {digit: most[1:] if digit == int(most[0]) else "9" * (len(most) - 1) for digit in digits}
    return sum(_clean_endings(rest, (remainder * 10 + digit) % k, digit, k, pair) for digit, rest in rests.items())


@_exercise(5, _expression, "returns the value of an expression of non-negative integers, brackets and binary + - *, "
           "under unusual rules: the operators from loosest to tightest are {order}, and - groups from the right.",
           order=("* + -", "* - +", "+ * -", "- * +", "- + *"))  # fmt: skip
def evaluate(expression: str, *, order: str) -> int:
    depths = list(itertools.accumulate((c == "(") - (c == ")") for c in expression))
    for symbol in order.split():
        for i, c in enumerate(expression):
            if c == symbol and depths[i] == 0:
                left, right = (evaluate(side, order=order) for side in (expression[:i], expression[i + 1 :]))
                return {"+": left + right, "-": left - right, "*": left * right}[symbol]
    return int(expression) if expression.isdigit() else evaluate(expression[1:-1], order=order)


@_exercise(5, _huge, "returns how many strings of n letters (n <= 10**18), each a, b or c, do not contain '{word}', "
           f"modulo {_PRIME}.", word=["".join(w) + w[0] for w in itertools.product("abc", repeat=3)])  # fmt: skip
def count_avoiding(n: int, *, word: str) -> int:
    states = range(len(word))  # how much of the word the string ends with

    def after(state: int, letter: str) -> int:
        return max(i for i in range(len(word) + 1) if (word[:state] + letter).endswith(word[:i]))

    def times(x: list[list[int]], y: list[list[int]]) -> list[list[int]]:
        return [[sum(row[i] * y[i][j] for i in states) % _PRIME for j in states] for row in x]

    step = [[sum(after(i, letter) == j for letter in "abc") for j in states] for i in states]
    ways = [[int(i == 0) for i in states]]
    for bit in reversed(f"{n:b}"):
        ways, step = times(ways, step) if bit == "1" else ways, times(step, step)
    return sum(ways[0]) % _PRIME


@_exercise(5, lambda rng, size: _text("abc")(rng, size if size <= 6 else 3 * size),
           "considers the m different subsequences of the text (up to 60 letters), the empty one included, in "
           "dictionary order, and returns the one at index m // {k}, counting from 0.", k=range(2, 10))  # fmt: skip
def pick_subsequence(text: str, *, k: int) -> str:
    def branches(start: int) -> list[int]:
        return [text.index(letter, start) + 1 for letter in sorted(set(text[start:]))]

    @functools.cache
    def count(start: int) -> int:
        return 1 + sum(map(count, branches(start)))

    picked, start, index = "", 0, count(0) // k
    while index:
        index -= 1
        for branch in branches(start):
            if index < count(branch):
                break
            index -= count(branch)
        picked, start = picked + text[branch - 1], branch
    return picked
