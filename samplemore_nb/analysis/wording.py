"""Numbers as they are written in sentences and tables."""

from typing import Any

import numpy as np
import pandas as pd

VERDICT_VERBS = {"better": "beats", "worse": "loses to", "equivalent": "is equivalent to"}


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
    return str(row.strategy) if pd.isna(row.budget) else f"{row.strategy} at {budget_text(row.budget)}"


def configuration_text(row: Any, with_model: bool) -> str:
    return f"{cell_text(row)} on {row.model}" if with_model else cell_text(row)


def points_text(fraction: float) -> str:
    """A size in accuracy, such as "2 points"."""
    return f"{100 * fraction:g} point{'' if fraction == 0.01 else 's'}"


def cost_text(value: float, measure: str) -> str:
    if measure == "flops":
        thousands = int(np.clip(np.log10(max(value, 1)) // 3, 0, 5))
        return f"{value / 1000**thousands:.3g} {' kMGTP'[thousands].strip()}FLOPs"
    rounded = np.format_float_positional(value, 3, fractional=False, trim="-")
    if measure == "dollars":
        return f"${value:,.2f}" if value >= 0.1 else f"${rounded}"
    amount = rounded if measure == "seconds" and value < 100 else f"{value:,.0f}"
    return f"{amount} {measure.replace('_', ' ')}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listing(names: list[str], most: int = 3) -> str:
    shown = names if len(names) <= most + 1 else [*names[:most], f"{len(names) - most} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))
