"""A pool: many independent samples of each task, from a sweep, a table or a public file."""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from samplemore_nb.analysis.pool_tables import from_best_of_infinity, from_long_table
from samplemore_nb.errors import InputError
from samplemore_nb.grading import Grader
from samplemore_nb.results import Results, load
from samplemore_nb.tasks.downloads import fetch
from samplemore_nb.tasks.tables import read_table

# Best-of-Infinity (Komiyama et al., MIT licence): 80 to 160 samples of each question.
PUBLIC_URL = (
    "https://raw.githubusercontent.com/jkomiyama/BoInf-code-publish/"
    "fbcb0970b0e235e9e5d8d7f5f1a6c81fe96d259c/boinf/jsonl/"
)
PUBLIC_POOLS = {
    "aime2024/Phi-4-reasoning": "4a39daba617b3dc5e164ad14e364db1f3d8b98428e039944d33fbdb58f07b2ba",
    "aime2024/Qwen3-30B-A3B-Thinking-2507": "1d29f98407aa298ab2d818f15cd22f5f7e019c602b5ec8a4a88a753cac76aa93",
    "aime2024/gpt-oss-20b": "a9ac750d7c302051478ee4fef317fcab14373c2ef26ee69798d9132a8f02ea31",
    "aime2025/Phi-4-reasoning": "f36a55f8cb628285d47a573c12e7fe73baa56e19868cf1285ac13408c4ce6cb5",
    "aime2025/Qwen3-30B-A3B-Thinking-2507": "f4e22f3dd91ec21bcf2aff9a44205e708bf22217492de817bc5f3c80f7932bbb",
    "aime2025/gpt-oss-20b": "03d470142e018e93ad653e81cc8e895b5eb9462632bcae5bce4207dbb14786b8",
    "gpqa_diamond/Phi-4-reasoning": "50efe65f4070696b38ac85aa2ed070202ca77b79970806ae8c3e7039166bb0c7",
    "gpqa_diamond/Qwen3-30B-A3B-Thinking-2507": "eb86c5b012713dc4d94f0c90fae63f4562e131937b87cb494b777a764b814be6",
    "gpqa_diamond/gpt-oss-20b": "c6fd6d61c7743553d667ba9b530a31313bfa2056a065b9839f145739b601818d",
    "math500/Phi-4-reasoning": "24e9ac524050be13de0d8199a94d99496644e81362204a060e296c0ed60bf5e7",
    "math500/Qwen3-30B-A3B-Thinking-2507": "d232f77d4152a2b9396d3cec39b747724eef6ec7a8d9bbe1de098b1c90797363",
    "math500/gpt-oss-20b": "bdd01a88a65084b1a2e37d9e7d05a8542b82dbc0af81097e327062760df73944",
}


@dataclass(frozen=True, eq=False, repr=False)
class Pool:
    """`samples` has a row per sample, grouped by task: task_id, answer, completion_tokens, gold and correct.

    Equivalent answers of a task have one spelling, and no answer is "". Without gold there is no `correct` column.
    Treat it as read-only: for a subset, pass the rows that you want to `load_pool`.
    """

    name: str
    samples: pd.DataFrame

    @cached_property
    def votes(self) -> NDArray[np.intp]:
        """Each sample's candidate, numbered from 0 within its task; -1 for no answer."""
        task = pd.factorize(self.samples["task_id"])[0]
        answer, spellings = pd.factorize(self.samples["answer"])
        pair = pd.factorize(task * len(spellings) + answer)[0]
        first_of_task = pair[np.flatnonzero(np.diff(task, prepend=-1))]
        return np.where((spellings == "")[answer], -1, pair - first_of_task[task])

    @cached_property
    def sizes(self) -> pd.Series[int]:
        """How many samples each task has."""
        return self.samples.groupby("task_id", sort=False).size()

    @property
    def draws(self) -> int:
        """The largest `max_samples` that this pool can replay."""
        return int(self.sizes.min())

    @property
    def has_gold(self) -> bool:
        return "correct" in self.samples

    def __repr__(self) -> str:
        sizes = self.sizes
        each = f"{sizes.min()}" if sizes.min() == sizes.max() else f"{sizes.min()} to {sizes.max()}"
        gold = f"{self.samples['correct'].mean():.1%} of samples are right" if self.has_gold else "no gold"
        tokens = self.samples["completion_tokens"].mean()
        return f"{self.name}: {len(sizes)} tasks × {each} samples of {tokens:,.0f} tokens on average; {gold}"


def load_pool(
    source: Pool | Results | pd.DataFrame | str | os.PathLike[str],
    *,
    model: str | None = None,
    phase: str | None = None,
    grader: str | Grader | None = None,
) -> Pool:
    """Open a sweep (or its folder), a table with a row per sample, a Best-of-Infinity file, or a public pool by name.

    `model` and `phase` ("reasoning" or "agent") choose where the source holds several. `grader` says which answers of
    a table are equivalent and right; by default a `grader` column does, or else the look of the golds.
    """
    if isinstance(source, Pool):
        return source
    if isinstance(source, str) and source in PUBLIC_POOLS:
        file = f"analysis_{source.replace('/', '_')}.jsonl"
        return Pool(source, load_pool(fetch(f"pools/{file}", PUBLIC_URL + file, PUBLIC_POOLS[source])).samples)
    name = "table"
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        if not path.exists():
            raise InputError(f"{source} is no file, results folder or public pool ({', '.join(PUBLIC_POOLS)}).")
        name, source = path.stem, load(path) if path.is_dir() else path
    if isinstance(source, Results):
        if grader is not None:
            raise InputError("A sweep's draws are already graded. Leave out `grader`.")
        return _from_sweep(source, model, phase)

    table = read_table(source, ("task_id", "problem_num", "question_id"), ("answer", "all_answers"))
    table = _choose(_choose(table, "model", model), "phase", phase)
    if "gold_answer" in table and isinstance(table["answer"].iloc[0], list):
        return Pool(name, from_best_of_infinity(table, name))
    return Pool(name, from_long_table(table, name, grader))


def _choose(rows: pd.DataFrame, column: str, wanted: str | None) -> pd.DataFrame:
    present = sorted(map(str, rows[column].unique())) if column in rows else []
    if wanted is None and len(present) <= 1:
        return rows
    if wanted not in present:
        raise InputError(f"A pool holds one {column}. Pass {column}= one of those in this source: {present}.")
    return rows[rows[column] == wanted]


def _from_sweep(results: Results, model: str | None, phase: str | None) -> Pool:
    draws = results.sql(
        "select model, phase, task_id, seed, position, coalesce(answer, '') as answer, completion_tokens, gold,"
        " coalesce(correct, false) as correct from draws"
        " join (select distinct on (task_id) task_id, gold from tasks) using (task_id) order by task_id, seed, position"
    )
    if draws.empty:
        raise InputError(f"This sweep stored no shared draws. {top_up_advice(40)}")
    draws = _choose(draws, "model", model)
    draws = _choose(draws, "phase", phase or ("reasoning" if (draws["phase"] == "reasoning").any() else None))
    # A task with short replies bought more draws. Taking the same number from every task keeps that luck out.
    common = draws.groupby(["seed", "task_id"]).size().groupby("seed").min()
    draws = draws[draws["position"] < draws["seed"].map(common)]
    return Pool(draws["model"].iloc[0], draws.drop(columns=["model", "phase", "seed", "position"]))


def top_up_advice(draws: int) -> str:
    return (
        f'To top a sweep up, run it again into the same folder with "fixed_{draws}" among its strategies, share=True, '
        f"and budgets=None or a budget that fits {draws} replies."
    )
