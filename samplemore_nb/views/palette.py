"""Colours, apart from `theme` so that a widget need not import Altair."""

from collections.abc import Iterable
from itertools import cycle

INK = "#1f2933"
MUTED = "#616e7c"

# Okabe and Ito's palette, then Paul Tol's muted one: both were designed for colour-blind readers.
# Cool hues sample and warm hues critique.
STRATEGY_COLOURS = {
    "cot": "#777777",
    "plan_and_solve": "#999933",
    "majority_vote": "#0072B2",
    "best_of_n": "#56B4E9",
    "adaptive": "#009E73",
    "self_refine": "#D55E00",
    "reflexion": "#E69F00",
    "debate": "#CC79A7",
    "frugal": "#332288",
    "beta": "#44AA99",
    "window": "#AA4499",
    "sprt": "#117733",
    "react": "#555555",
    "plan_then_act": "#882255",
    "majority_of_n_agent": "#004488",
    "voting curve": INK,
}
SPARE_COLOURS = ("#6699CC", "#997700", "#CC6677", "#225555", "#EE3377", "#663333", "#33BBEE", "#666633")


def strategy_colours(strategies: Iterable[str]) -> dict[str, str]:
    """A colour per name. Built-in strategies always keep theirs; the others take spare ones in alphabetical order."""
    spare = cycle(SPARE_COLOURS)
    return {name: STRATEGY_COLOURS.get(name) or next(spare) for name in sorted(set(strategies))}
