"""Time and memory of a sweep at 10,000 and 100,000 runs, and of resuming it when it is finished."""

import sys

from harness import mock_server

SWEEP = """
import sys, samplemore_nb as sm
from job import URL
tasks = [sm.Task(str(a), f"What is {a} + 7?", str(a + 7)) for a in range(int(sys.argv[1]) // 20)]
results = sm.sweep(
    sm.Model("openai/mock", base_url=URL), ["cot", "self_refine", "best_of_n", "majority_vote", "adaptive"], tasks,
    budgets=[256, 512, 1024, 2048], concurrency=64, out="out" + sys.argv[1], progress=False,
)
assert results.store.rows("select count(*) from runs where status = 'ok'") == [(int(sys.argv[1]),)]
"""

if __name__ == "__main__":
    print(f"{'runs':>8}{'calls':>9}{'CPU s':>8}{'peak MB':>9}{'resume, wall s':>16}{'resume, calls':>15}")
    with mock_server(latency_ms=0) as mock:
        for runs in sys.argv[1:] or (10_000, 100_000):
            mock.ask("reset")
            first = mock.measure(sys.executable, "-c", SWEEP, runs)
            calls = mock.ask("stats")["requests"]
            again = mock.measure(sys.executable, "-c", SWEEP, runs)
            more = mock.ask("stats")["requests"] - calls
            print(f"{int(runs):8,}{calls:9,}{first.cpu:8.1f}{first.peak_mb:9.0f}{again.wall:16.1f}{more:15}")
