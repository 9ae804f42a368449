"""A seeded study on a scripted model, shaped like the recorded one: reasoning tasks, and a few tool tasks.

    results = build_study(tmp_path / "study")

Tasks differ in difficulty and reply length, wrong replies run longer, and revising helps less than voting does.
"""

import random
import re

from scripted_server import ScriptedServer

import samplemore_nb as sm

STRATEGIES = ("cot", "plan_and_solve", "self_refine", "best_of_n", "majority_vote", "adaptive", "debate")
AGENTS = ("react", "plan_then_act", "reflexion", "majority_of_n_agent")
WORDS = ("so", "then", "we", "add", "the", "tens", "and", "carry", "check", "each", "step", "total", "gives", "next")


def add(a: str, b: str) -> str:
    """Add two whole numbers."""
    return str(int(a) + int(b))


def sum_tasks(count, *, tools=False):
    first = 5000 if tools else 100
    return [
        sm.Task(
            f"{'tool' if tools else 'sum'}-{index:03}",
            f"What is {first + index} plus {7 * index + 3}?",
            str(first + 8 * index + 3),
            category="lookup" if tools else ("arithmetic", "money", "rates")[index % 3],
            tools=[sm.Tool.of(add)] if tools else (),
        )
        for index in range(count)
    ]


def script(request):
    question = re.search(r"What is (\d+) plus (\d+)\?", request.prompt)
    draw = random.Random(f"{request.seed} {request.prompt}")

    def ramble(words):
        return " ".join(draw.choices(WORDS, k=max(3, round(words * draw.lognormvariate(0, 0.25)))))

    if not question:
        return ramble(200)
    task, gold = random.Random(question[0]), int(question[1]) + int(question[2])
    skill, length = task.betavariate(1.3, 1.3), task.uniform(25, 60)
    if "Best candidate" in request.last:
        return f"Best candidate: {draw.choice([1, 2])}" if draw.random() < 0.9 else "They all look fine."
    if "Verdict:" in request.last and "Task:" not in request.last:
        return f"{ramble(25)}. Verdict: {draw.choice(['correct', 'incorrect'])}"
    if "Do not carry it out" in request.last:
        return f"1. {ramble(15)}"
    if "Action:" in request.prompt and "Observation:" not in request.prompt:
        return f'Thought: {ramble(15)}\nAction: add("{question[1]}", "{question[2]}")'
    earlier = re.findall(r"Answer: (\d+)", request.prompt)
    if earlier and draw.random() < 0.7:
        return f"{ramble(length)}.\nAnswer: {draw.choice(earlier[-3:])}"
    if draw.random() < skill:
        return f"{ramble(length)}.\nAnswer: {gold}"
    if draw.random() < 0.06:
        return f"{ramble(length)}. I cannot tell."
    return f"{ramble(1.3 * length)}.\nAnswer: {gold + draw.choice([1, 1, -1, 2, 10, -10, 100, 9])}"


def build_study(out, *, tasks=24, tool_tasks=6, strategies=STRATEGIES, budgets=(128, 256, 512), seeds=1, **model):
    """`model` goes to `sm.Model`: a label, prices."""
    with ScriptedServer(script) as server:
        common = {"models": [server.model(**model)], "seeds": seeds, "out": out, "progress": False}
        sm.sweep(tasks=sum_tasks(tasks), strategies=list(strategies), budgets=list(budgets), **common)
        if tool_tasks:
            sm.sweep(tasks=sum_tasks(tool_tasks, tools=True), strategies=list(AGENTS), budgets=[200, 400], **common)
    return sm.load(out)
