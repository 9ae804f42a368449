"""Plan the grid, share draws, and run it, here or on a cluster."""

from samplemore_nb.sweep.background import start
from samplemore_nb.sweep.entry import sweep
from samplemore_nb.sweep.single import compare, solve

__all__ = ["compare", "solve", "start", "sweep"]
