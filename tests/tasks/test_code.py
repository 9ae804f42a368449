"""Each code task against a second solution, written another way, and against a plausible mistake in it."""

import pytest

from samplemore_nb.grading import grade
from samplemore_nb.tasks import generate_tasks, load_tasks

HEADER = "import functools, itertools, re\nimport numpy as np\n"

# template: (solution, with the drawn constants as globals; a piece of it; the mistake that replaces that piece)
SOLUTIONS = {
    "count_above": ("f = lambda xs: len([x for x in xs if x > k])", "x > k", "x >= k"),
    "sum_multiples": ("f = lambda xs: sum(x for x in xs if x // k * k == x)", "== x", "== x > 0"),
    "replace_negatives": ("f = lambda xs: [x if x >= 0 else k for x in xs]", ">=", ">"),
    "count_letter": ("f = lambda s: s.count(k) + s.count(k.upper())", "s.count(k.upper())", "0"),
    "shout_start": ("f = lambda s: ''.join(c.upper() if i < k else c for i, c in enumerate(s))", "i < k", "i <= k"),
    "top_values": ("f = lambda xs: [x for x in range(99, -99, -1) if x in xs][:k]", "[:k]", "[-k:]"),
    "longest_run": ("f = lambda xs: max(map(len, ''.join('-x'[x >= k] for x in xs).split('-')))", ">=", ">"),
    "shift_letters": (
        "abc = 'abcdefghijklmnopqrstuvwxyz'\nf = lambda s: s.translate(str.maketrans(abc, abc[k:] + abc[:k]))",
        "s.translate",
        "s.lower().translate",
    ),
    "group_sums": ("f = lambda xs: [sum(xs[:k])] + f(xs[k:]) if xs else []", "if xs", "if len(xs) >= k"),
    "limit_repeats": ("f = lambda s: s and f(s[:-1]) + s[-1] * (s.count(s[-1]) <= k)", "<=", "<"),
    "compress": (r"f = lambda s: re.sub(r'(.)\1{%d,}' % (k - 1), lambda m: f'{len(m[0])}{m[1]}', s)", "k - 1", "k"),
    "merge_close": (
        """
def f(spans):
    for x, y in itertools.combinations(spans, 2):
        if max(x[0], y[0]) - min(x[1], y[1]) <= k:
            return f([z for z in spans if z is not x and z is not y] + [[min(x + y), max(x + y)]])
    return sorted(spans)""",
        "<= k",
        "< k",
    ),
    "longest_window": (
        "f = lambda s: next(s[i:i + n] for n in range(len(s), -1, -1) for i in range(len(s) - n + 1)"
        " if len(set(s[i:i + n])) <= k)",
        "range(len(s) - n + 1)",
        "reversed(range(len(s) - n + 1))",
    ),
    "divisible_slices": (
        "f = lambda xs: sum(sum(xs[i:j]) % k == 0 for j in range(len(xs) + 1) for i in range(j))",
        "range(j)",
        "range(j - 1)",
    ),
    "fewest_coins": (
        "f = lambda n: min((i + j + (n - i * c - j * b) // a for i in range(n // c + 1)"
        " for j in range((n - i * c) // b + 1) if (n - i * c - j * b) % a == 0), default=-1)",
        "range(n // c + 1)",
        "[n // c]",
    ),
    "edit_cost": (
        """
@functools.cache
def f(s, t):
    if not s or not t:
        return len(t) * a + len(s) * b
    return min(f(s, t[1:]) + a, f(s[1:], t) + b, f(s[1:], t[1:]) + (s[0] != t[0]) * c)""",
        "def f(s, t)",
        "def f(t, s)",
    ),
    "best_spaced_sum": (
        """
def f(xs):
    def best(free):
        if not free:
            return 0
        i, *rest = free
        return max(best(rest), xs[i] + best([j for j in rest if min(j - i, len(xs) - (j - i)) >= k]))
    return best([i for i, x in enumerate(xs) if x > 0])""",
        "min(j - i, len(xs) - (j - i))",
        "j - i",
    ),
    "shortest_escape": (
        """
def f(grid):
    n, queue, seen = len(grid), [(0, 0, 0, 0)], set()
    for y, x, walls, steps in queue:
        if y == x == n - 1:
            return steps
        for v, u in (y + 1, x), (y - 1, x), (y, x + 1), (y, x - 1):
            if 0 <= v < n and 0 <= u < n and (w := walls + (grid[v][u] == '#')) <= k and (v, u, w) not in seen:
                seen.add((v, u, w))
                queue.append((v, u, w, steps + 1))
    return -1""",
        "<= k",
        "< k",
    ),
    "count_clean": (
        """
@functools.cache
def tails(length, last, remainder):
    if length == 0:
        return remainder == 0
    return sum(tails(length - 1, d, (remainder * 10 + int(d)) % k) for d in '0123456789' if last + d != str(pair))
def f(n):
    if n < 3000:
        return sum(str(pair) not in str(i) for i in range(k, n + 1, k))
    s = str(n + 1)
    heads = [s[:i] + str(d) for i in range(len(s)) for d in range(int(s[i]))]
    return sum(tails(len(s) - len(h), h[-1], int(h) % k) for h in heads if str(pair) not in h) - 1""",
        "not in h) - 1",
        "not in h)",
    ),
    "evaluate": (
        r"""
def flat(text):
    items = [item if i % 2 else int(item.replace('~', '-')) for i, item in enumerate(re.split(r'([-+*])', text))]
    for op in reversed(order.split()):
        while op in items:
            i = max(i for i, item in enumerate(items) if item == op)
            x, y = items[i - 1], items[i + 1]
            items[i - 1:i + 2] = [x + y if op == '+' else x - y if op == '-' else x * y]
    return str(items[0]).replace('-', '~')
def f(text):
    while '(' in text:
        text = re.sub(r'\(([^()]*)\)', lambda m: flat(m[1]), text)
    return int(flat(text).replace('~', '-'))""",
        "i = max(",
        "i = min(",
    ),
    "count_avoiding": (
        """
ends = list(map(''.join, itertools.product('abc', repeat=3)))
@functools.cache
def power(bit):
    if bit == 0:
        return np.array([[int(x[1:] == y[:2] and x + y[2] != word) for y in ends] for x in ends], dtype=object)
    return power(bit - 1) @ power(bit - 1) % (10**9 + 7)
def f(n):
    if n < 3:
        return 3**n
    ways = np.ones(27, dtype=object)
    for bit in range(n.bit_length()):
        ways = ways @ power(bit) % (10**9 + 7) if (n - 3) >> bit & 1 else ways
    return sum(ways) % (10**9 + 7)""",
        "sum(ways) % (10**9 + 7)",
        "sum(ways)",
    ),
    "pick_subsequence": (
        """
def count(s):
    ending = {}
    for c in s:
        ending[c] = 1 + sum(ending.values())
    return 1 + sum(ending.values())
def nth(s, index):
    for c in 'abc' if index else '':
        size = count(s.partition(c)[2]) if c in s else 0
        if index <= size:
            return c + nth(s.partition(c)[2], index - 1)
        index -= size
    return ''
def f(s):
    if len(s) < 7:
        every = sorted({''.join(p) for n in range(7) for p in itertools.combinations(s, n)})
        return every[len(every) // k]
    return nth(s, count(s) // k)""",
        "count(s) // k",
        "(count(s) - 1) // k",
    ),
}
TASKS = load_tasks("code") + generate_tasks("code", 50, seed=5)


def passes(task, solution, tests):
    scope = dict(task.metadata["constants"])
    try:
        exec(f"{HEADER}{solution}\n{task.metadata['template']} = f\n{tests}", scope)
    except AssertionError:
        return False
    return True


@pytest.mark.parametrize("template", SOLUTIONS)
def test_a_second_solution_passes_and_a_mistake_fails(template):
    solution, piece, mistake = SOLUTIONS[template]
    tasks = [task for task in TASKS if task.metadata["template"] == template]
    assert tasks
    for task in tasks:
        shown = task.prompt.split("Examples:\n")[1].splitlines()
        assert passes(task, solution, "\n".join(f"assert {line}" for line in shown) + "\n" + task.answer), task.id
        assert not passes(task, solution.replace(piece, mistake), task.answer), task.id


def test_examples_are_visible_and_hidden_tests_are_not():
    for task in TASKS:
        assert task.metadata["template"] in SOLUTIONS
        assert all(call in task.prompt and call not in task.answer for call in task.grader_params["examples"])
        assert len(task.answer.splitlines()) >= 20


def test_the_sandbox_grades_a_generated_task():
    task = next(task for task in TASKS if task.metadata["template"] == "count_above")
    reply = "```python\ndef count_above(numbers):\n    return sum(n > {} for n in numbers)\n```"
    k = task.metadata["constants"]["k"]
    assert grade(reply.format(k), task.answer, "code", **task.grader_params).correct
    assert not grade(reply.format(k + 1), task.answer, "code", **task.grader_params).correct
