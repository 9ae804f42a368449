"""Logic puzzles. Every template takes the level, which sets how much there is to keep track of."""

import itertools
import random
from collections.abc import Callable
from functools import partial

from samplemore_nb.tasks.generators.template import NAMES, Templates, draft, listed
from samplemore_nb.tasks.task import Task

_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_COLORS = ("black", "blue", "brown", "green", "orange", "pink", "purple", "red", "white", "yellow")
_PLACES = ("", "second ", "third ", "fourth ", "fifth ")
_SCALES = (
    ("taller", "shorter", "tallest", "shortest"),
    ("older", "younger", "oldest", "youngest"),
    ("faster", "slower", "fastest", "slowest"),
)


def _one_word(prompt: str, answer: str) -> Task:
    return draft(f"{prompt} Answer with one word.", answer, "exact")


def ranking(rng: random.Random, level: int) -> Task:
    people = rng.sample(NAMES, 2 * level + 1)  # from most to least
    more, less, most, least = rng.choice(_SCALES)
    facts = [
        f"{b} is {less} than {a}." if level > 1 and rng.random() < 0.5 else f"{a} is {more} than {b}."
        for a, b in itertools.pairwise(people)
    ]
    rng.shuffle(facts)
    place = rng.randrange(level // 2, level)
    end, answer = rng.choice([(most, people[place]), (least, people[-1 - place])])
    return _one_word(f"{' '.join(facts)} Who is the {_PLACES[place]}{end}?", answer)


def swaps(rng: random.Random, level: int) -> Task:
    people = rng.sample(NAMES, (3, 4, 5, 7, 10)[level - 1])
    holds = dict(zip(people, rng.sample(_COLORS, len(people)), strict=True))
    item = rng.choice(["ball", "cup", "hat", "kite", "pen"])
    start = listed([f"{person} has the {color} {item}" for person, color in holds.items()])
    pairs = [rng.sample(people, 2) for _ in range((1, 3, 6, 14, 40)[level - 1])]
    for a, b in pairs:
        holds[a], holds[b] = holds[b], holds[a]
    trades = " Then ".join(f"{a} and {b} swap." for a, b in pairs)
    asked = rng.choice(pairs[-1])
    return _one_word(f"{start}. {trades} What color is {asked}'s {item} now?", holds[asked])


def weekdays(rng: random.Random, level: int) -> Task:
    day = rng.randrange(7)
    events = rng.sample(["concert", "exam", "fair", "match", "party", "picnic", "play", "trip", "wedding"], level)
    facts = []
    opening, previous = f"Today is {_DAYS[day]}.", "today"
    for event in events:
        gap, sign = rng.randint(2, (6, 13, 60)[level - 1]), 1 if previous == "today" else rng.choice([1, -1])
        link = "from" if previous == "today" else "after" if sign > 0 else "before"
        facts.append(f"The {event} is {gap} days {link} {previous}.")
        day, previous = (day + sign * gap) % 7, f"the {event}"
    rng.shuffle(facts)
    return _one_word(f"{opening} {' '.join(facts)} On which day of the week is {previous}?", _DAYS[day])


def turns(rng: random.Random, level: int) -> Task:
    compass, quarter_turns = ("north", "east", "south", "west"), {"right": 1, "around": 2, "left": 3}
    name, start = rng.choice(NAMES), rng.randrange(4)
    moves = rng.choices(list(quarter_turns), k=(1, 3)[level - 1])
    end = compass[(start + sum(quarter_turns[move] for move in moves)) % 4]
    story = f"{name} faces {compass[start]} and turns {', then '.join(moves)}."
    return _one_word(f"{story} Which compass direction does {name} face now?", end)


def lamps(rng: random.Random, level: int) -> Task:
    count = rng.randint(*((8, 12), (15, 24), (40, 60), (200, 300))[level - 2])
    steps = rng.sample(range(2, (6, 8, 12, 20)[level - 2]), (2, 3, 5, 10)[level - 2])
    lit = sum(sum(lamp % step == 0 for step in steps) % 2 for lamp in range(1, count + 1))
    flips = ", then ".join(f"of {step}" for step in steps)
    prompt = (
        f"Lamps numbered 1 to {count} are all off. {rng.choice(NAMES)} flips the switch of every lamp whose number "
        f"is a multiple {flips}. How many lamps are on at the end?"
    )
    return draft(prompt, lit)


def liars(rng: random.Random, level: int) -> Task:
    """Each person speaks once; puzzles are drawn until exactly one assignment of roles is consistent."""
    people = rng.sample(NAMES, (4, 7, 11)[level - 3])
    claims: dict[str, Callable[[bool, bool], bool]] = {
        "{} and {} are both knights": lambda a, b: a and b,
        "{} and {} are both liars": lambda a, b: not a and not b,
        "{} and {} are of the same kind": lambda a, b: a == b,
        "{} and {} are of different kinds": lambda a, b: a != b,
        "At least one of {} and {} is a liar": lambda a, b: not a or not b,
    }
    everyone = range(len(people))
    while True:
        said = [(rng.choice(list(claims)), rng.sample([j for j in everyone if j != i], 2)) for i in everyone]
        worlds = list(itertools.product([False, True], repeat=len(people)))
        for speaker, (claim, (a, b)) in enumerate(said):
            worlds = [world for world in worlds if world[speaker] == claims[claim](world[a], world[b])]
        if len(worlds) == 1:
            break
    quotes = " ".join(
        f'{speaker} says, "{claim.format(people[a], people[b])}."'
        for speaker, (claim, (a, b)) in zip(people, said, strict=True)
    )
    rules = f"Each of {len(people)} people is either a knight, who always tells the truth, or a liar, who always lies."
    return draft(f"{rules} {quotes} How many of them are knights?", sum(worlds[0]))


def seating(rng: random.Random, level: int) -> Task:
    """True clues are added until the person in the asked seat is settled."""
    people = rng.sample(NAMES, (4, 6, 7)[level - 3])  # from left to right
    size = len(people)
    clues: dict[str, Callable[[int, int, int], bool]] = {
        "{0} sits somewhere to the left of {1}.": lambda a, b, c: a < b,
        "{0} sits next to {1}.": lambda a, b, c: abs(a - b) == 1,
        "{0} does not sit next to {1}.": lambda a, b, c: abs(a - b) > 1,
        "Exactly one person sits between {0} and {1}.": lambda a, b, c: abs(a - b) == 2,
        "{0} sits somewhere between {1} and {2}.": lambda a, b, c: b < a < c or c < a < b,
        "{0} sits closer to {1} than to {2}.": lambda a, b, c: abs(a - b) < abs(a - c),
    }
    kinds = list(clues)[: (2, 5, 6)[level - 3]]
    seat, given = rng.randrange(size), []
    orders = list(itertools.permutations(range(size)))  # order[i] is the seat of people[i]
    while any(order[seat] != seat for order in orders):
        clue, (a, b, c) = rng.choice(kinds), rng.sample(range(size), 3)
        if clues[clue](a, b, c):
            fewer = [order for order in orders if clues[clue](order[a], order[b], order[c])]
            if len(fewer) < len(orders):
                orders = fewer
                given.append(clue.format(people[a], people[b], people[c]))
    rng.shuffle(given)
    row = f"{listed(sorted(people))} sit in a row, in seats 1 to {size} from left to right."
    return _one_word(f"{row} {' '.join(given)} Who sits in seat {seat + 1}?", people[seat])


def counting_out(rng: random.Random, level: int) -> Task:
    people = rng.sample(NAMES, (5, 10, 24)[level - 3])
    step = rng.randint(*((2, 4), (4, 9), (11, 29))[level - 3])
    last = 0
    for size in range(2, len(people) + 1):
        last = (last + step) % size
    prompt = (
        f"{listed(people)} stand in a circle in that order. Starting with {people[0]}, they count around from 1, and "
        f"whoever says {step} leaves. The next person starts again from 1. Who is the last one left?"
    )
    return _one_word(prompt, people[last])


_LEVELS: dict[Callable[..., Task], range] = {
    ranking: range(1, 5),
    swaps: range(1, 6),
    weekdays: range(1, 4),
    turns: range(1, 3),
    lamps: range(2, 6),
    liars: range(3, 6),
    seating: range(3, 6),
    counting_out: range(3, 6),
}
TEMPLATES: Templates = {
    level: {make.__name__: partial(make, level=level) for make, levels in _LEVELS.items() if level in levels}
    for level in range(1, 6)
}
