"""A seeded pool shaped like a small model's: short replies, scattered wrong answers, some with no answer."""

import numpy as np
import pandas as pd


def scattered_table(tasks=40, draws=12, seed=0):
    random = np.random.default_rng(seed)
    parts = []
    for task in range(tasks):
        skill = random.beta(0.7, 1)
        answers = random.choice(31, draws, p=[skill, *random.dirichlet([0.25] * 30) * (1 - skill)])
        tokens = np.exp(random.normal(5, 0.35) + random.normal(0, 0.28, draws) + 0.12 * (answers > 0)).astype(int)
        written = np.where(random.random(draws) < 0.05, "", (answers + task).astype(str))
        parts.append(
            pd.DataFrame({"task_id": f"q{task}", "answer": written, "gold": task, "completion_tokens": tokens})
        )
    return pd.concat(parts, ignore_index=True)
