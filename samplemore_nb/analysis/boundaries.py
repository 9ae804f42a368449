"""Group-sequential boundaries: how strict each of several looks must be for all of them to share one error rate."""

import math
from functools import lru_cache

import numpy as np
from scipy import special

from samplemore_nb.analysis.statistics import Floats

RESERVE = 0.1  # of the error rate, for tasks or seeds beyond those that the study began with
FEW_TASKS = 50  # up to about here, alpha is spent evenly over tasks, and from then on evenly over doublings
_LEVELS = (0.9, 0.5, 0.2, 0.1, 0.05, 0.01, 1e-3, 1e-5, 1e-10)  # others are interpolated
_CELLS = 250
_LOWEST = -5.0  # a statistic that has been below this is in effect never seen above a boundary


def share_spent(size: float, horizon: float) -> float:
    """The share of the error rate that the looks up to this many tasks may use: Pocock's type of spending function."""
    if size > horizon:
        return 1 - RESERVE * math.sqrt(horizon / size)
    return (1 - RESERVE) * math.log1p(size / FEW_TASKS) / math.log1p(horizon / FEW_TASKS)


def nominal_level(alpha: float, sizes: tuple[float, ...], horizon: float) -> float:
    """The two-sided level at which the last of these looks is taken, for an error rate of `alpha` over all looks."""
    overall, nominal = _critical_values(sizes, horizon)
    return _convert(alpha, overall, nominal)


def repeated_p(p: float, sizes: tuple[float, ...], horizon: float) -> float:
    """The smallest error rate over all looks at which the last one would reject, given its plain p-value."""
    overall, nominal = _critical_values(sizes, horizon)
    return _convert(p, nominal, overall)


def _convert(level: float, known: Floats, wanted: Floats) -> float:
    z = -special.ndtri(level / 2)
    return float(2 * special.ndtr(-z - np.interp(z, [0, *known], [0, *(wanted - known)])))


@lru_cache(maxsize=1024)
def _critical_values(sizes: tuple[float, ...], horizon: float) -> tuple[Floats, Floats]:
    """For each of some error rates, the critical value of a single look, and that of the last of these."""
    shares = [share_spent(size, horizon) for size in sizes]
    nominal = [boundary(sizes, tuple(alpha / 2 * share for share in shares)) for alpha in _LEVELS]
    return -special.ndtri(np.array(_LEVELS) / 2), np.array(nominal)


def boundary(sizes: tuple[float, ...], spent: tuple[float, ...]) -> float:
    """The last look's critical value. `spent` is the one-sided chance of a crossing by each (Lan and DeMets)."""
    return _not_crossed(sizes, spent)[0]


@lru_cache(maxsize=4096)
def _not_crossed(sizes: tuple[float, ...], spent: tuple[float, ...]) -> tuple[float, Floats, Floats]:
    """The last boundary, and the chance that a statistic with no true gap has crossed none and lies at each value."""
    from scipy.optimize import brentq  # it loads slowly, and only a study with looks needs it

    means, masses, spread, allowed = np.zeros(1), np.ones(1), 1.0, spent[-1]
    if len(sizes) > 1:
        _, values, masses = _not_crossed(sizes[:-1], spent[:-1])
        overlap = sizes[-2] / sizes[-1]
        means, spread, allowed = values * math.sqrt(overlap), math.sqrt(1 - overlap), spent[-1] - spent[-2]
    critical = brentq(lambda z: masses @ special.ndtr((means - z) / spread) - allowed, _LOWEST, 40)
    edges = np.linspace(_LOWEST, critical, _CELLS + 1)
    above = special.ndtr((means - edges[:, None]) / spread) @ masses
    return critical, (edges[1:] + edges[:-1]) / 2, -np.diff(above)
