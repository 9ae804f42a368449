"""Each gold is checked by a second solver that reads only the prompt: by search or simulation where it can."""

import functools
import itertools
import math
import re
from fractions import Fraction

import numpy as np
import pytest

from samplemore_nb.tasks import generate_tasks, load_tasks
from samplemore_nb.tasks.generators.word_problems import TEMPLATES


def first(condition):
    return next(n for n in range(1, 20_000) if condition(n))


def after_spending(money, a, b):
    money -= Fraction(money, 3) + a
    money -= money / 4 + b
    return money - money / 5


def digit_sums(length, divisor, total):
    numbers = np.arange(math.ceil(10 ** (length - 1) / divisor) * divisor, 10**length, divisor)
    sums = np.array([sum(map(int, str(n))) for n in range(10_000)])
    return np.count_nonzero(sums[numbers // 10_000] + sums[numbers % 10_000] == total)


def postage(*values):
    @functools.cache
    def ways(total, kinds):
        return sum(ways(rest, kinds[1:]) for rest in range(total, -1, -kinds[0])) if kinds else total == 0

    return ways(values[-1], values[:-1])


def grid_paths(_x, _y, width, height, *points):
    blocked = set(zip(points[::2], points[1::2], strict=True))

    @functools.cache
    def onward(x, y):
        if x > width or y > height or (x, y) in blocked:
            return 0
        return (x, y) == (width, height) or onward(x + 1, y) + onward(x, y + 1) + onward(x + 1, y + 1)

    return onward(0, 0)


def recurrence(a, b, add, modulus, position):
    for _ in range(position - 1):
        a, b = b, (a * b + add) % modulus
    return a


@functools.cache
def subsets(size, low, top, total):
    if size == 0 or total <= 0 or top < low:
        return size == total == 0
    return subsets(size, low, top - 1, total) + subsets(size - 1, low, top - 1, total - top)


def triangles(low, high):
    a, b, c = np.ogrid[1 : high // 3 + 1, 1 : high // 2 + 1, 1 : high // 2 + 1]
    shape = (a <= b) & (b <= c) & (a + b > c) & (a * a + b * b < c * c)
    return np.count_nonzero(shape & (low <= a + b + c) & (a + b + c <= high) & (np.gcd(np.gcd(a, b), c) == 1))


# Keyed by words of the question; each takes the question's numbers in order.
SOLVERS = {
    r"and buys \d+ more\. ": lambda a, b: a + b,
    r"and gives \d+ to": lambda a, b: first(lambda left: left + b == a),
    r"boxes with": lambda a, b: sum([b] * a),
    r"on each plate": lambda a, b: first(lambda each: each * b == a),
    r"How many more \w+ does \w+ have than": lambda a, b: first(lambda more: b + more == a),
    r"bake together": lambda a, b: a + b,
    r"costs \$\d+\. \w+ buys": lambda a, b: sum([a] * b),
    r"has \d+ fewer than \w+\. How many \w+ does": lambda a, b: first(lambda own: own + b == a),
    r"into bags of": lambda a, b: len(range(0, a, b)),
    r"After selling": lambda a, b: first(lambda start: start - a == b),
    r"times as many\. How many \w+ does": lambda a, b: sum([a] * b),
    r"has saved": lambda a, b: first(lambda more: b + more == a),
    r"more and then gives": lambda a, b, c: a - c + b,
    r"get back": lambda a, b, c: first(lambda change: change + a * b == c),
    r"loose": lambda a, b, c: sum([b] * a, c),
    r"each friend get": lambda a, b, c: first(lambda each: each * c + b == a),
    r"more than \w+\. How many \w+ do they": lambda a, b: a + (a + b),
    r"times as many\. How many \w+ do they": lambda a, b: a * (b + 1),
    r"left to read": lambda a, b, c: first(lambda left: left + b * c == a),
    r"identical": lambda a, b, c: first(lambda cost: cost * b == a * c),
    r"How many boxes": lambda a, b, c: len(range(0, a + b, c)),
    r"buys a \w+ for": lambda a, b, c: a - (b + c),
    r"on Monday": lambda a, b, c: a * b + a * c,
    r"how many weeks": lambda a, b, c: first(lambda weeks: a + b * weeks == c),
    r"each\. How many dollars does \w+ have left": lambda a, b, c, d, e: a - sum([c] * b + [e] * d),
    r"the three have": lambda a, b, c: sum([a, a * b, a * b - c]),
    r"trays": lambda a, b, c, d, e: e * first(lambda bags: bags * d + c == a * b),
    r"delivery": lambda a, b, c, d: Fraction(a * c * (100 - b), 100) + d,
    r"each hour after": lambda a, b, c, d: sum(a if hour < b else c for hour in range(d)),
    r"half of them": lambda a, b, c, d: a - a // 2 - b + sum([d] * c),
    r"making a trip": lambda a, b, c, d, e: a - sum([c] * b + [e] * d),
    r"profit": lambda a, b, c, d: (a - c) * (d - b) - c * b,
    r"until the end": lambda a, b, c, d: first(lambda days: sum(b if i < c else d for i in range(days)) == a),
    r"pizzas": lambda a, b, c, d, e: first(lambda each: each * e == a * b + c * d),
    r"that remain": lambda a, b, c: Fraction(a * (100 - b) * (100 - c), 10_000),
    r"other days": lambda a, b, c, d: sum(a if day % 7 < b else c for day in range(7 * d)),
    r"tickets": lambda a, b, c, d: d * first(lambda children: children * d + (a - children) * c == b),
    r"times as old": lambda a, b, c, d: (age := first(lambda y: a * y + b == c * (y + b))) + d + a * age + d,
    r"pipe": lambda a, b, c, d: first(lambda t: Fraction(t, a) + Fraction(t, b) - Fraction(max(t - d, 0), c) == 1),
    r"brine": lambda a, b, c, d, e: first(lambda water: a * b + c * d == e * (a + c + water)),
    r"catch up": lambda a, b, c, d: first(lambda t: a * t == c * (t - b - d)),
    r"spent a third": lambda a, b, c: first(lambda start: after_spending(start, a, b) == c),
    r"loses": lambda a, b, c, d: a * first(lambda few: a * few - b == d * (few + b - c)),
    r"but not by": lambda _, a, b, c, d: sum(n % d > 0 and 0 in (n % b, n % c) for n in range(1, a + 1)),
    r"theater": lambda a, b, c, d, e, f: sum((b + row * c) * (d if row < e else f) for row in range(a)),
    r"teachers": lambda a, b, c: sum(pick[1] < b <= pick[-1] for pick in itertools.combinations(range(b + c), a)),
    r"-digit numbers": digit_sums,
    r"Stamps are sold": postage,
    r"A robot": grid_paths,
    r"A sequence": recurrence,
    r"How many sets": subsets,
    r"triangles": triangles,
}


def solve(prompt):
    [solver] = [solver for words, solver in SOLVERS.items() if re.search(words, prompt)]
    return solver(*map(int, re.findall(r"\d+", prompt)))


def test_the_suite_agrees_with_a_second_solver():
    for task in load_tasks("math"):
        assert solve(task.prompt) == int(task.answer), task.prompt


@pytest.mark.parametrize(("level", "count"), [(1, 240), (2, 240), (3, 240), (4, 60), (5, 12)])
def test_fresh_problems_agree_with_a_second_solver(level, count):
    tasks = generate_tasks("math", count, difficulty=level, seed=5)
    assert {task.metadata["template"] for task in tasks} == set(TEMPLATES[level])
    for task in tasks:
        assert solve(task.prompt) == int(task.answer), task.prompt


def test_copying_a_number_from_the_question_never_scores():
    for task in generate_tasks("math", 600, difficulty=[1, 2, 3]):
        assert task.answer not in re.findall(r"\d+", task.prompt)
