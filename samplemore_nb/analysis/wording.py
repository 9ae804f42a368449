"""Numbers as they are written in sentences and tables."""

from typing import Any

import pandas as pd


def points(fraction: float) -> str:
    """A difference in accuracy, in signed percentage points."""
    return f"{100 * fraction:+.1f}".replace("-", "−") if round(100 * fraction, 1) else "0.0"


def delta_text(row: Any) -> str:
    return f"{points(row.delta)} points [{points(row.low)}, {points(row.high)}]"


def accuracy_text(row: Any) -> str:
    return f"{row.accuracy:.1%} [{100 * row.low:.1f}, {100 * row.high:.1f}]"


def share_text(row: Any) -> str:
    return f"{row.share:.1%} [{100 * row.low:.1f}, {100 * row.high:.1f}] of {count(row.runs, 'run')}"


def budget_label(budget: Any) -> str:
    return "none" if pd.isna(budget) else f"{int(budget):,}"


def budget_text(budget: Any) -> str:
    return "no budget" if pd.isna(budget) else f"budget {int(budget):,}"


def cell_text(row: Any) -> str:
    return f"{row.strategy} {'with' if pd.isna(row.budget) else 'at'} {budget_text(row.budget)}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listing(names: list[str], most: int = 3) -> str:
    shown = names if len(names) <= most + 1 else [*names[:most], f"{len(names) - most} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))
