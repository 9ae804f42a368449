"""Second solvers that read only the prompt. Each also fails if the puzzle has more than one answer."""

import datetime
import graphlib
import itertools
import re
from collections import Counter, deque

from samplemore_nb.tasks import generate_tasks, load_tasks
from samplemore_nb.tasks.generators.template import NAMES


def names(text):
    return [word for word in re.findall(r"\w+", text) if word in NAMES]


def ranking(prompt):
    sorter = graphlib.TopologicalSorter()
    for a, relation, b in re.findall(r"(\w+) is (\w+) than (\w+)", prompt):
        sorter.add(*((b, a) if relation in ("taller", "older", "faster") else (a, b)))
    sorter.prepare()
    order = []
    while sorter.is_active():
        [person] = sorter.get_ready()
        order.append(person)
        sorter.done(person)
    place, end = re.search(r"Who is the (\w+ )?(\w+)\?", prompt).groups()
    order = order if end in ("tallest", "oldest", "fastest") else order[::-1]
    return order[[None, "second ", "third ", "fourth "].index(place)]


def swaps(prompt):
    person = names(prompt)[-1]
    for a, b in reversed(re.findall(r"(\w+) and (\w+) swap", prompt)):
        person = {a: b, b: a}.get(person, person)
    return re.search(rf"{person} has the (\w+)", prompt)[1]


def weekdays(prompt):
    days = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]

    def date(event):
        if event == "today":
            return datetime.date.fromisocalendar(2020, 20, days.index(re.match(r"Today is (\w+)", prompt)[1]) + 1)
        gap, link, other = re.search(rf"The {event} is (\d+) days (\w+) (?:the )?(\w+)", prompt).groups()
        return date(other) + datetime.timedelta(-int(gap) if link == "before" else int(gap))

    return days[date(re.search(r"(\w+)\?", prompt)[1]).weekday()]


def turns(prompt):
    compass = {"east": 1, "north": 1j, "west": -1, "south": -1j}
    heading = compass[re.search(r"faces (\w+)", prompt)[1]]
    for move in re.findall(r"left|right|around", prompt):
        heading *= {"left": 1j, "right": -1j, "around": -1}[move]
    return next(name for name, vector in compass.items() if vector == heading)


def lamps(prompt):
    _, count, *steps = map(int, re.findall(r"\d+", prompt))
    lit = set()
    for step in steps:
        lit ^= set(range(step, count + 1, step))
    return str(len(lit))


def liars(prompt):
    knights_needed = {"both knights": {2}, "both liars": {0}, "same": {0, 2}, "different": {1}, "least": {0, 1}}
    said = [
        (speaker, set(names(claim)), next(n for words, n in knights_needed.items() if words in claim))
        for speaker, claim in re.findall(r'(\w+) says, "(.*?)"', prompt)
    ]
    [size] = [
        size
        for size in range(len(said) + 1)
        for knights in map(set, itertools.combinations([speaker for speaker, _, _ in said], size))
        if all((speaker in knights) == (len(pair & knights) in needed) for speaker, pair, needed in said)
    ]
    return str(size)


def seating(prompt):
    opening, *clues, question, _ = re.split(r"(?<=[.?]) ", prompt)
    meanings = {
        "left of": lambda a, b: a < b,
        "sits next": lambda a, b: b in (a - 1, a + 1),
        "not sit next": lambda a, b: b not in (a - 1, a + 1),
        "Exactly one": lambda a, b: b in (a - 2, a + 2),
        "somewhere between": lambda a, b, c: sorted([a, b, c])[1] == a,
        "closer": lambda a, b, c: (a - b) ** 2 < (a - c) ** 2,
    }
    rows = list(itertools.permutations(names(opening)))
    for clue in clues:
        [holds], people = [meaning for words, meaning in meanings.items() if words in clue], names(clue)
        rows = [row for row in rows if holds(*map(row.index, people))]
    [person] = {row[int(question[-2]) - 1] for row in rows}
    return person


def counting_out(prompt):
    circle = deque(names(prompt)[:-1])
    while len(circle) > 1:
        circle.rotate(-int(re.search(r"says (\d+)", prompt)[1]))
        circle.pop()
    return circle[0]


SOLVERS = {solver.__name__: solver for solver in (ranking, swaps, weekdays, turns, lamps, liars, seating, counting_out)}


def test_every_puzzle_has_one_answer_and_it_is_the_gold():
    for task in load_tasks("logic") + generate_tasks("logic", 250, seed=5):
        assert SOLVERS[task.metadata["template"]](task.prompt) == task.answer, task.prompt


def test_no_fixed_guess_does_well():
    tasks = load_tasks("logic")
    assert max(Counter(task.answer for task in tasks).values()) < len(tasks) / 10
