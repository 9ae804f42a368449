"""Scripted agents solve the tool tasks from the prompt and their observations alone."""

import json
import re

import pytest

from samplemore_nb.tasks import generate_tasks, load_tasks, tools_for


def solve_lookup(prompt, call):
    on_files = ".txt" in prompt

    def read(path):
        text = call("read_file" if on_files else "json_get", path)
        return dict(line.split(": ") for line in text.splitlines()) if on_files else json.loads(text)

    def record(kind, code):
        found = read(f"{kind}s/{code}.txt" if on_files else f"{kind}s.{code}")
        return found if found["status"] == "current" else record(kind, found["status"].split()[-1])

    fields = re.findall(r'"(\w+)" number', prompt)
    if start := re.match(r'Read "(.*?)"', prompt):
        current = read(start[1])
        for kind in re.findall(r"the (\w+) path", prompt):
            current = read(current[kind])
        return int(current[fields[0]])
    if queue := re.search(r"listed in (\S+),", prompt):
        listing = call("read_file" if on_files else "json_get", queue[1])
        kind, code, _ = max(re.findall(r"(\w+) (\w+) has priority (\d+)", listing), key=lambda entry: int(entry[2]))
    else:
        kind, code = re.search(r"(\w+) (\w+)\?", prompt).groups()
    current = first = record(kind, code)
    for kind in reversed(re.findall(r"of (?:the|its) (\w+)", prompt)):
        current = record(kind, current[kind])
    return int(current[fields[-1]]) * (int(first[fields[0]]) if queue else 1)


def solve_calculation(prompt, call):
    opening, *steps, _ = prompt.split(". ")
    result = call("calculator", opening.split("work out ")[1])
    for step in steps:
        readings = {
            "first two": f"{result[:2]} *",
            "first three": f"{result[:3]} *",
            "own first": f"{result} * {result[0]} +",
            "own largest": f"{result} * max({', '.join(result)}) +",
            "sum of": f"{result} * ({' + '.join(result)}) +",
            "reverse": f"{''.join(reversed(result)).lstrip('0')} *",
            "sort": "".join(digit * result.count(digit) for digit in "9876543210") + " *",
        }
        [start] = [reading for words, reading in readings.items() if words in step]
        result = call("calculator", f"{start} {step.split()[-1]}")
    return int(result)


def attempt(task):
    tools, observations = {tool.name: tool for tool in tools_for(task)}, []

    def call(name, argument):
        observations.append(tools[name].run(argument))
        return observations[-1]

    solve = solve_calculation if task.category == "calc_tools" else solve_lookup
    return solve(task.prompt, call), observations


@pytest.mark.parametrize("category", ["file_tools", "json_tools", "calc_tools"])
def test_two_to_five_calls_reach_the_gold(category):
    for task in load_tasks(category) + generate_tasks(category, 150, seed=5):
        answer, observations = attempt(task)
        assert answer == int(task.answer), task.prompt
        assert 2 <= len(observations) <= 5
        assert not re.search(rf"\b{task.answer}\b", task.prompt + observations[0]) or category == "calc_tools"
        if task.metadata["difficulty"] == 1:
            assert len(observations) == 2
            assert max(map(len, observations)) < 120


def test_dumping_the_json_does_not_show_the_answer():
    for task in load_tasks("json_tools"):
        json_get = tools_for(task)[0].run
        assert not any(task.answer in json_get(path) for path in ["", *task.metadata["data"]])
