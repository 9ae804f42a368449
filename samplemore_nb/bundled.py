"""Where the notebooks, built-in tasks and recorded study are: inside an installed wheel, or beside the package."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
_ROOT = _PACKAGE / "_bundled" if (_PACKAGE / "_bundled").is_dir() else _PACKAGE.parent

NOTEBOOKS = _ROOT / "notebooks"
TASKS = _ROOT / "tasks"
STUDY = _ROOT / "data" / "study"
