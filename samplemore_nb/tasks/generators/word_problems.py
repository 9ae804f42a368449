"""Math word problems. Level 1 takes one step, 2 two, 3 three or four, 4 algebra, and 5 a long exact count.

_problem("{name} has {a} {things} and buys {b} more. How many ...?", lambda a, b: [a + b], a=(3, 40), b=(3, 30))
"""

import math
import random
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

from samplemore_nb.tasks.generators import counting
from samplemore_nb.tasks.generators.template import NAMES, WOMEN, Template, Templates, draft
from samplemore_nb.tasks.task import Task

_THINGS = ("marbles", "stickers", "pencils", "stamps", "shells", "cards", "beads", "buttons", "coins", "crayons")
_FOODS = ("cookies", "muffins", "rolls", "cupcakes", "pies", "bagels")
_GOODS = ("book", "hat", "mug", "plant", "puzzle", "kite", "lamp", "towel")


def _problem(text: str, steps: Callable[..., Sequence[Any]], **ranges: tuple[int, ...]) -> Template:
    """Draws numbers from `ranges` (as for `range`) until every step is a whole number above 1. The last is the gold."""

    def template(rng: random.Random) -> Task:
        while True:
            numbers = {key: rng.randrange(*bounds) for key, bounds in ranges.items()}
            values = steps(**{key: Fraction(number) for key, number in numbers.items()})
            # A gold that stands in the question would reward copying.
            if all(value > 1 and value % 1 == 0 for value in values) and values[-1] not in numbers.values():
                break
        name, friend, third = rng.sample(NAMES, 3)
        good, other = rng.sample(_GOODS, 2)
        he, his = ("she", "her") if name in WOMEN else ("he", "his")
        people = {"name": name, "friend": friend, "third": third, "he": he, "He": he.title(), "his": his}
        nouns = {"things": rng.choice(_THINGS), "foods": rng.choice(_FOODS), "good": good, "other": other}
        return draft(text.format(**people, **nouns, **numbers), int(values[-1]))

    return template


# fmt: off
_ONE_STEP = {
    "buy_more": _problem(
        "{name} has {a} {things} and buys {b} more. How many {things} does {he} have now?",
        lambda a, b: [a + b], a=(5, 50), b=(3, 30)),
    "give_away": _problem(
        "{name} has {a} {things} and gives {b} to {friend}. How many {things} does {name} have left?",
        lambda a, b: [a - b], a=(10, 60), b=(3, 30)),
    "boxes": _problem(
        "{name} has {a} boxes with {b} {things} in each. How many {things} does {he} have in all?",
        lambda a, b: [a * b], a=(2, 10), b=(3, 13)),
    "share": _problem(
        "{name} puts {a} {foods} on {b} plates, the same number on each. How many {foods} are on each plate?",
        lambda a, b: [a / b], a=(8, 73), b=(2, 10)),
    "how_many_more": _problem(
        "{name} has {a} {things} and {friend} has {b}. How many more {things} does {name} have than {friend}?",
        lambda a, b: [a - b], a=(10, 60), b=(3, 40)),
    "together": _problem(
        "{name} baked {a} {foods} and {friend} baked {b}. How many {foods} did they bake together?",
        lambda a, b: [a + b], a=(5, 50), b=(5, 50)),
    "price": _problem(
        "A {good} costs ${a}. {name} buys {b} of them. How many dollars does {he} pay?",
        lambda a, b: [a * b], a=(3, 16), b=(2, 10)),
    "fewer": _problem(
        "{friend} has {a} {things}. {name} has {b} fewer than {friend}. How many {things} does {name} have?",
        lambda a, b: [a - b], a=(10, 50), b=(2, 20)),
    "bags": _problem(
        "{name} packs {a} {things} into bags of {b}. How many bags does {he} fill?",
        lambda a, b: [a / b], a=(8, 73), b=(2, 10)),
    "at_first": _problem(
        "After selling {a} {foods}, {name} has {b} left. How many {foods} did {he} have at first?",
        lambda a, b: [a + b], a=(3, 30), b=(3, 30)),
    "times_as_many": _problem(
        "{friend} has {a} {things}. {name} has {b} times as many. How many {things} does {name} have?",
        lambda a, b: [a * b], a=(3, 15), b=(3, 8)),
    "still_needs": _problem(
        "{name} wants a {good} that costs ${a}, and has saved ${b}. How many more dollars does {he} need?",
        lambda a, b: [a - b], a=(12, 60), b=(3, 40)),
}

_TWO_STEPS = {
    "gain_and_lose": _problem(
        "{name} has {a} {things}. {He} buys {b} more and then gives {c} away. How many {things} does {he} have now?",
        lambda a, b, c: [a + b, a + b - c], a=(10, 60), b=(5, 30), c=(3, 30)),
    "change": _problem(
        "{name} buys {a} {good}s for ${b} each and pays with ${c}. How many dollars does {he} get back?",
        lambda a, b, c: [a * b, c - a * b], a=(2, 8), b=(3, 13), c=(50, 101, 50)),
    "packs_and_loose": _problem(
        "{name} has {a} packs of {b} {things} and {c} loose {things}. How many {things} does {he} have in all?",
        lambda a, b, c: [a * b, a * b + c], a=(2, 10), b=(4, 13), c=(2, 20)),
    "keep_and_share": _problem(
        "{name} bakes {a} {foods}, keeps {b}, and shares the rest equally among {c} friends. "
        "How many {foods} does each friend get?",
        lambda a, b, c: [a - b, (a - b) / c], a=(14, 70), b=(2, 13), c=(2, 9)),
    "more_and_total": _problem(
        "{name} has {a} {things}. {friend} has {b} more than {name}. How many {things} do they have together?",
        lambda a, b: [a + b, 2 * a + b], a=(5, 40), b=(2, 20)),
    "times_and_total": _problem(
        "{name} has {a} {things}. {friend} has {b} times as many. How many {things} do they have together?",
        lambda a, b: [a * b, a * b + a], a=(3, 20), b=(3, 7)),
    "pages_left": _problem(
        "A book has {a} pages. {name} reads {b} pages a day for {c} days. How many pages are left to read?",
        lambda a, b, c: [b * c, a - b * c], a=(60, 200), b=(5, 21), c=(2, 8)),
    "unit_price": _problem(
        "{name} pays ${a} for {b} identical {good}s. How many dollars would {c} of them cost?",
        lambda a, b, c: [a / b, a / b * c], a=(8, 73), b=(2, 9), c=(3, 13)),
    "pool_and_pack": _problem(
        "{name} bakes {a} {foods} and {friend} bakes {b}. They pack them all in boxes of {c}. "
        "How many boxes do they fill?",
        lambda a, b, c: [a + b, (a + b) / c], a=(8, 45), b=(8, 45), c=(3, 10)),
    "two_purchases": _problem(
        "{name} has ${a}. {He} buys a {good} for ${b} and a {other} for ${c}. How many dollars does {he} have left?",
        lambda a, b, c: [a - b, a - b - c], a=(30, 100), b=(4, 30), c=(4, 30)),
    "wages": _problem(
        "{name} earns ${a} an hour. {He} works {b} hours on Monday and {c} hours on Tuesday. "
        "How many dollars does {he} earn?",
        lambda a, b, c: [b + c, a * (b + c)], a=(8, 21), b=(2, 9), c=(2, 9)),
    "weeks_to_save": _problem(
        "{name} has ${a} and saves ${b} every week. After how many weeks will {he} have ${c}?",
        lambda a, b, c: [c - a, (c - a) / b], a=(5, 40), b=(3, 13), c=(40, 130)),
}

_SEVERAL_STEPS = {
    "shopping": _problem(
        "{name} has ${a}. {He} buys {b} {good}s at ${c} each and {d} {other}s at ${e} each. "
        "How many dollars does {he} have left?",
        lambda a, b, c, d, e: [b * c, d * e, a - b * c - d * e],
        a=(80, 201, 10), b=(2, 7), c=(4, 16), d=(2, 7), e=(4, 16)),
    "three_friends": _problem(
        "{name} has {a} {things}. {friend} has {b} times as many as {name}, and {third} has {c} fewer than {friend}. "
        "How many {things} do the three have together?",
        lambda a, b, c: [a * b, a * b - c, a + 2 * a * b - c], a=(5, 25), b=(3, 6), c=(2, 20)),
    "bake_sale": _problem(
        "{name} bakes {a} trays of {b} {foods}. {He} keeps {c} {foods} and sells the rest in bags of {d} "
        "for ${e} a bag. How many dollars does {he} take in?",
        lambda a, b, c, d, e: [a * b - c, bags := (a * b - c) / d, bags * e],
        a=(3, 9), b=(8, 17), c=(2, 13), d=(2, 7), e=(3, 10)),
    "discount": _problem(
        "A {good} normally costs ${a}, but today it is {b}% off. {name} buys {c} of them and pays ${d} for delivery. "
        "How many dollars does {he} pay in all?",
        lambda a, b, c, d: [price := a - a * b / 100, price * c + d],
        a=(10, 81, 5), b=(10, 51, 5), c=(2, 7), d=(3, 13)),
    "overtime": _problem(
        "{name} earns ${a} an hour for the first {b} hours of a week, and ${c} for each hour after that. "
        "How many dollars does {he} earn in a week of {d} hours?",
        lambda a, b, c, d: [d - b, a * b + c * (d - b)], a=(10, 20), b=(20, 41, 5), c=(20, 31), d=(24, 51)),
    "half_then_some": _problem(
        "{name} has {a} {things}. {He} gives half of them to {friend} and {b} to {third}, then buys {c} packs of {d}. "
        "How many {things} does {name} have now?",
        lambda a, b, c, d: [a / 2, a / 2 - b, a / 2 - b + c * d], a=(20, 100), b=(3, 15), c=(2, 6), d=(4, 13)),
    "journey": _problem(
        "{name} is making a trip of {a} km. {He} drives for {b} hours at {c} km per hour and then for {d} hours at "
        "{e} km per hour. How many km are left?",
        lambda a, b, c, d, e: [a - b * c - d * e],
        a=(300, 801, 10), b=(2, 5), c=(40, 91, 5), d=(2, 5), e=(40, 91, 5)),
    "profit": _problem(
        "{name} buys {a} {good}s for ${b} each. {He} gives {c} away and sells the rest for ${d} each. "
        "How many dollars of profit does {he} make?",
        lambda a, b, c, d: [a - c, (a - c) * d - a * b], a=(10, 31), b=(2, 9), c=(2, 7), d=(6, 16)),
    "finish_book": _problem(
        "A book has {a} pages. {name} reads {b} pages a day for {c} days, and then {d} pages a day until the end. "
        "How many days does {he} take in all?",
        lambda a, b, c, d: [rest := (a - b * c) / d, c + rest], a=(100, 320), b=(8, 20), c=(3, 9), d=(20, 41, 5)),
    "split_bill": _problem(
        "{name} orders {a} pizzas at ${b} each and {c} drinks at ${d} each. The bill is split equally among "
        "{e} people. How many dollars does each person pay?",
        lambda a, b, c, d, e: [(a * b + c * d) / e], a=(2, 7), b=(9, 19), c=(3, 11), d=(2, 6), e=(3, 9)),
    "percent_of_rest": _problem(
        "{name} has {a} {things}. {He} sells {b}% of them and then gives away {c}% of those that remain. "
        "How many {things} does {he} keep?",
        lambda a, b, c: [rest := a - a * b / 100, rest - rest * c / 100],
        a=(40, 401, 20), b=(10, 61, 5), c=(10, 61, 5)),
    "weekly_run": _problem(
        "{name} runs {a} km on each of the {b} days a week that {he} works, and {c} km on each of the other days. "
        "How many km does {he} run in {d} weeks?",
        lambda a, b, c, d: [(a * b + c * (7 - b)) * d], a=(2, 8), b=(3, 6), c=(8, 15), d=(2, 9)),
}

_ALGEBRA = {
    "tickets": _problem(
        "{name} sold {a} tickets for a total of ${b}. Adult tickets cost ${c} and child tickets cost ${d}. "
        "How many dollars came from child tickets?",
        lambda a, b, c, d: [children := (a * c - b) / (c - d), a - children, children * d],
        a=(60, 300), b=(700, 5000), c=(14, 28), d=(5, 13)),
    "ages": _problem(
        "{name} is {a} times as old as {friend}. In {b} years, {name} will be {c} times as old as {friend}. "
        "What will their ages add up to in {d} years?",
        lambda a, b, c, d: [young := b * (c - 1) / (a - c), 90 - a * young, (a + 1) * young + 2 * d],
        a=(4, 10), b=(2, 25), c=(2, 4), d=(3, 20)),
    "pipes": _problem(
        "One pipe fills a tank in {a} minutes and another in {b} minutes, while a drain empties it in {c} minutes. "
        "{name} opens both pipes on the empty tank, and opens the drain as well {d} minutes later. "
        "How many minutes does the tank take to fill, counted from the start?",
        lambda a, b, c, d: [rest := (1 - d / a - d / b) / (1 / a + 1 / b - 1 / c), d + rest],
        a=(12, 41, 2), b=(15, 61, 3), c=(42, 121, 6), d=(2, 10)),
    "mixture": _problem(
        "{name} mixes {a} liters of brine that is {b}% salt with {c} liters that is {d}% salt. "
        "How many liters of pure water must {he} add to bring the mixture down to {e}% salt?",
        lambda a, b, c, d, e: [(a * b + c * d) / e - a - c], a=(4, 40), b=(12, 20), c=(4, 40), d=(20, 27), e=(3, 12)),
    "catch_up": _problem(
        "{name} sets off by bike at {a} km per hour. {friend} follows from the same place {b} minutes later at "
        "{c} km per hour, but stops for {d} minutes before catching up. "
        "How many minutes after {name} set off does {friend} catch up?",
        lambda a, b, c, d: [c * (b + d) / (c - a)], a=(9, 19), b=(15, 75), c=(20, 33), d=(4, 20)),
    "backwards": _problem(
        "{name} spent a third of {his} money and then another ${a}. Next {he} spent a quarter of what was left and "
        "then another ${b}. Finally {he} spent a fifth of the remainder, which left ${c}. "
        "How many dollars did {he} start with?",
        lambda a, b, c: [third := c * 5 / 4, second := (third + b) * 4 / 3, (second + a) * 3 / 2],
        a=(5, 60), b=(5, 60), c=(20, 300)),
    "ratio": _problem(
        "{name} has {a} times as many {things} as {friend}. After {name} gives {friend} {b} {things} and {friend} "
        "loses {c}, {name} has {d} times as many as {friend}. How many {things} did {name} have at first?",
        lambda a, b, c, d: [fewer := (b + d * (b - c)) / (a - d), fewer + b - c, a * fewer],
        a=(5, 12), b=(12, 70), c=(2, 12), d=(2, 5)),
    "multiples": _problem(
        "How many whole numbers from 1 to {a} are divisible by {b} or by {c}, but not by {d}?",
        lambda a, b, c, d: [
            sum(sign * (a // math.lcm(*map(int, divisors))) for sign, *divisors in
                [(1, b), (1, c), (-1, b, c), (-1, b, d), (-1, c, d), (1, b, c, d)])],
        a=(500, 5000), b=(3, 9), c=(9, 16), d=(16, 31)),
    "theater": _problem(
        "A theater has {a} rows. The first row has {b} seats, and each row has {c} more than the one before. "
        "Seats cost ${d} in the first {e} rows and ${f} in the others. How many dollars does a full house bring in?",
        lambda a, b, c, d, e, f: [
            front := e * (2 * b + (e - 1) * c) / 2, seats := a * (2 * b + (a - 1) * c) / 2,
            front * d + (seats - front) * f],
        a=(15, 35), b=(10, 25), c=(2, 5), d=(30, 60), e=(4, 12), f=(12, 29)),
    "committee": _problem(
        "{name} must pick {a} people from {b} teachers and {c} students, with at least two teachers and at least "
        "one student. In how many ways can {he} do it?",
        lambda a, b, c: [sum(math.comb(int(b), k) * math.comb(int(c), int(a) - k) for k in range(2, int(a)))],
        a=(4, 7), b=(5, 11), c=(6, 14)),
}
# fmt: on

TEMPLATES: Templates = {1: _ONE_STEP, 2: _TWO_STEPS, 3: _SEVERAL_STEPS, 4: _ALGEBRA, 5: counting.TEMPLATES}
