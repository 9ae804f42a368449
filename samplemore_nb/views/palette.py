"""The colours and short names by which charts and widgets tell strategies and setups apart."""

from collections import Counter
from collections.abc import Iterable
from itertools import cycle, takewhile

INK, MUTED, AXIS, GRID, PAPER = "#1f2933", "#616e7c", "#b8c0c9", "#e7eaee", "#ffffff"
PALE, DEEP = "#e9edf2", "#1d4f7c"  # the ends of a scale of shades
# What takes each colour's place on a dark page. Those of the strategies suit both.
ON_DARK = {INK: "#e4e7eb", MUTED: "#9aa5b1", AXIS: "#52606d", GRID: "#2a323b", PAPER: "#14181d"}
ON_DARK |= {PALE: "#232a32", DEEP: "#7cc0f5"}

# Mostly from Okabe and Ito's palette and Paul Tol's, which were designed for colour-blind readers.
# Cool hues sample and warm hues critique.
STRATEGY_COLOURS = {
    "cot": "#888888",
    "plan_and_solve": "#999933",
    "majority_vote": "#0072B2",
    "best_of_n": "#56B4E9",
    "adaptive": "#009E73",
    "self_refine": "#D55E00",
    "reflexion": "#E69F00",
    "debate": "#CC79A7",
    "frugal": "#7A5FD0",
    "beta": "#44AA99",
    "window": "#AA4499",
    "sprt": "#228833",
    "weighted": "#CC6677",
    "react": "#777777",
    "plan_then_act": "#AA3377",
    "majority_of_n_agent": "#4477AA",
}
SPARE_COLOURS = ("#6699CC", "#997700", "#338888", "#EE3377", "#A0623D", "#33BBEE", "#7F8F3A")
DISTINCT_COLOURS = list(STRATEGY_COLOURS.values())[2:9]

NAME_LENGTH = 24
_HEAD = 8


def strategy_colours(strategies: Iterable[str]) -> dict[str, str]:
    """A colour per name. Built-in strategies always keep theirs; the others take spare ones in alphabetical order."""
    spare = cycle(SPARE_COLOURS)
    return {name: STRATEGY_COLOURS.get(name) or next(spare) for name in sorted(set(strategies))}


def common_start(first: str, second: str) -> str:
    return "".join(letter for letter, _ in takewhile(lambda pair: pair[0] == pair[1], zip(first, second, strict=False)))


def short_names(names: Iterable[str]) -> dict[str, str]:
    """Each long name cut down to its start and the part in which it differs from the others, or else left whole."""
    unique, tail = set(names), NAME_LENGTH - _HEAD - 2

    def shorten(name: str) -> str:
        shared = max((len(common_start(name, other)) for other in unique - {name}), default=0)
        if shared < NAME_LENGTH - 4:
            return f"{name[: NAME_LENGTH - 1]}…"
        start = min(shared - tail // 2, len(name) - tail)
        return f"{name[:_HEAD]}…{name[start : start + tail]}{'…' if start + tail < len(name) else ''}"

    short = {name: shorten(name) if len(name) > NAME_LENGTH else name for name in unique}
    uses = Counter(short.values())
    return {name: text if uses[text] == 1 else name for name, text in short.items()}
