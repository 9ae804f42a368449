"""The hardest math level: short questions with no closed form, whose answers take hundreds of exact operations."""

import math
import random
from collections import Counter

from samplemore_nb.tasks.generators.template import Template, draft, listed
from samplemore_nb.tasks.task import Task


def digit_sums(rng: random.Random) -> Task:
    length, total, divisor = rng.randint(6, 8), rng.randint(20, 40), rng.choice([7, 13, 17, 19, 23, 29, 31])
    ways = Counter((digit, digit % divisor) for digit in range(1, 10))
    for _ in range(length - 1):
        longer: Counter[tuple[int, int]] = Counter()
        for (so_far, remainder), count in ways.items():
            for digit in range(min(9, total - so_far) + 1):
                longer[so_far + digit, (remainder * 10 + digit) % divisor] += count
        ways = longer
    prompt = f"How many {length}-digit numbers are divisible by {divisor} and have digits that add up to {total}?"
    return draft(prompt, ways[total, 0])


def postage(rng: random.Random) -> Task:
    values, total = sorted(rng.sample(range(3, 30), 5)), rng.randint(300, 600)
    ways = [1] + [0] * total
    for value in values:
        for amount in range(value, total + 1):
            ways[amount] += ways[amount - value]
    prompt = (
        f"Stamps are sold in values of {listed(values)} cents. "
        f"How many different collections of stamps are worth exactly {total} cents?"
    )
    return draft(prompt, ways[total]) if ways[total] else postage(rng)


def grid_paths(rng: random.Random) -> Task:
    width, height = rng.randint(10, 14), rng.randint(10, 14)
    blocked = sorted(rng.sample([(x, y) for x in range(2, width - 1) for y in range(2, height - 1)], 5))
    ways = Counter({(0, 0): 1})
    for x in range(width + 1):
        for y in range(height + 1):
            if (x, y) not in blocked:
                ways[x, y] += ways[x - 1, y] + ways[x, y - 1] + ways[x - 1, y - 1]
    prompt = (
        f"A robot goes from (0, 0) to ({width}, {height}). Each move adds one to x, to y, or to both. "
        f"How many paths avoid all of the points {listed(blocked)}?"
    )
    return draft(prompt, ways[width, height])


def recurrence(rng: random.Random) -> Task:
    first, second, add = rng.randint(11, 99), rng.randint(11, 99), rng.randint(2, 50)
    modulus, position = rng.choice([7919, 8191, 9001, 9973]), rng.randint(40, 70)
    terms = [first, second]
    while len(terms) < position:
        terms.append((terms[-1] * terms[-2] + add) % modulus)
    prompt = (
        f"A sequence starts {first}, {second}. To get each later term, multiply the two terms before it, add {add}, "
        f"and take the remainder on division by {modulus}. What is term number {position}?"
    )
    return draft(prompt, terms[-1])


def subsets(rng: random.Random) -> Task:
    top, size = rng.randint(24, 36), rng.randint(6, 9)
    total = size * (top + 1) // 2 - rng.randint(0, 25)
    ways = [[1] + [0] * total] + [[0] * (total + 1) for _ in range(size)]
    for number in range(1, top + 1):
        for taken in range(size, 0, -1):
            for amount in range(number, total + 1):
                ways[taken][amount] += ways[taken - 1][amount - number]
    return draft(f"How many sets of {size} different whole numbers from 1 to {top} add up to {total}?", ways[-1][-1])


def triangles(rng: random.Random) -> Task:
    low = rng.randint(60, 200)
    high = low + rng.randint(15, 40)
    count = sum(
        math.gcd(short, middle, perimeter) == 1 and short**2 + middle**2 < (perimeter - short - middle) ** 2
        for perimeter in range(low, high + 1)
        for short in range(1, perimeter // 3 + 1)
        for middle in range(max(short, perimeter // 2 - short + 1), (perimeter - short) // 2 + 1)
    )
    prompt = (
        f"How many non-congruent obtuse triangles have a perimeter from {low} to {high} inclusive, "
        "and whole-number sides whose greatest common divisor is one?"
    )
    return draft(prompt, count)


TEMPLATES: dict[str, Template] = {
    template.__name__: template for template in (digit_sums, postage, grid_paths, recurrence, subsets, triangles)
}
