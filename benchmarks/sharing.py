"""What sharing saves in tokens and in time, and how full a sweep keeps the server. The model is scripted."""

import asyncio
import random
import sys
import tempfile
import time
from pathlib import Path

import samplemore_nb as sm

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from scripted_server import ScriptedServer

STUDY = {
    "strategies": ["cot", "self_refine", "best_of_n", "majority_vote", "adaptive"],
    "budgets": [512, 1024, 2048, 4096],
}
TOKENS_PER_SECOND = 20_000


def reply(request):
    """About 200 tokens, a judge's too; lengths vary by task and by draw."""
    task = random.Random(request.prompt.partition("?")[0].split()[-1])
    draw = random.Random(request.seed)
    length = round(200 * task.uniform(0.8, 1.2) * draw.lognormvariate(-0.03, 0.25))
    return "so " * (length - 2) + f"Answer: {4 if draw.random() < task.uniform(0.4, 1) else draw.randint(5, 8)}"


def sweep(server, tasks, **settings):
    questions = [sm.Task(str(number), f"Question {number}?", "4") for number in range(tasks)]
    with tempfile.TemporaryDirectory() as out:
        started = time.monotonic()
        results = sm.sweep(server.model(), tasks=questions, out=out, concurrency=64, progress=False, **settings)
        return time.monotonic() - started, results.store.rows("select sum(completion_tokens) from runs")[0][0]


def savings():
    free_at = 0

    def queue_for_tokens(request):
        nonlocal free_at
        length = min(len(reply(request).split()), request.cap)
        free_at = max(free_at, time.monotonic()) + length / TOKENS_PER_SECOND
        return free_at - time.monotonic()

    print(f"{'40 tasks':14}{'charged':>10}{'paid':>10}{'charged / paid':>16}{'wall s':>8}")
    for share in (True, False):
        with ScriptedServer(reply, latency=queue_for_tokens) as server:
            seconds, charged = sweep(server, 40, share=share, **STUDY)
        print(f"share={share!s:8}{charged:10,}{server.tokens:10,}{charged / server.tokens:16.2f}{seconds:8.1f}")


def slots_in_use(tasks, **settings):
    """The mean share of 64 slots, from when they first fill until they last do, and over the whole sweep."""
    spans = []

    async def slow(request):
        started = time.monotonic()
        await asyncio.sleep(random.Random(request.seed).uniform(0.8, 1.2))
        spans.append((started, time.monotonic(), server.in_flight))
        return reply(request)

    with ScriptedServer(slow) as server:
        sweep(server, tasks, **settings)

    def busy(begin, end):
        return sum(max(0, min(end, stop) - max(begin, start)) for start, stop, _ in spans) / (end - begin) / 64

    full = [stop for _, stop, in_flight in spans if in_flight == 64]
    first, last = min(start for start, *_ in spans), max(stop for _, stop, _ in spans)
    steady = f"{busy(min(full), max(full)):.1%} for {max(full) - min(full):.0f} s of {last - first:.0f} s"
    return f"{steady}; {busy(first, last):.0%} overall"


if __name__ == "__main__":
    with ScriptedServer(reply) as warm_up:  # so that neither side pays for imports
        sweep(warm_up, 1, strategies="cot")
    savings()
    print("\nSlots in use, with 1 s replies:")
    print("  the study on 120 tasks:        ", slots_in_use(120, **STUDY))
    print("  the same, before its top-up:   ", slots_in_use(120, **STUDY, top_up=False))
    print(
        "  a vote on 4 tasks at B = 64,000:", slots_in_use(4, strategies="majority_vote", budgets=64_000, top_up=False)
    )
