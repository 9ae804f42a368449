"""Plan the grid, share draws, and run it, here or on a cluster."""

from .background import start
from .entry import sweep
from .single import compare, solve

__all__ = ["compare", "solve", "start", "sweep"]
