"""Named sweeps: YAML files whose keys are `sweep`'s arguments."""

import difflib
import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .bundled import NOTEBOOKS
from .errors import InputError
from .sweep import sweep

KEYS = [name for name in inspect.signature(sweep).parameters if name not in ("dry_run", "progress", "should_stop")]


def _preset_files() -> dict[str, Path]:
    """A preset in the working folder takes the place of a bundled one of the same name."""
    folders = (NOTEBOOKS / "presets", Path("notebooks/presets"), Path("presets"))
    return {path.stem: path for folder in folders for path in sorted(folder.glob("*.yaml"))}


def preset_names() -> list[str]:
    return sorted(_preset_files())


def load_preset(preset: str | Path, overrides: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """The arguments for `sweep`, from a preset's name or a YAML file. `out` defaults to `outputs/<its name>`."""
    import yaml

    path = Path(preset) if Path(preset).is_file() else _preset_files().get(str(preset))
    if path is None:
        raise InputError(f"{preset} is neither a file nor a preset. The presets are {', '.join(preset_names())}.")
    try:
        written = yaml.safe_load(path.read_bytes())
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(written, dict):
        raise InputError(f"{path} should hold lines such as `budgets: [512, 1024]`.")
    arguments = {"out": f"outputs/{path.stem}", **{str(key).lower(): value for key, value in written.items()}}
    arguments |= overrides or {}
    for key in arguments.keys() - KEYS:
        guess = "".join(f" Did you mean {close!r}?" for close in difflib.get_close_matches(key, KEYS, 1))
        raise InputError(f"A sweep has no setting {key!r}.{guess} It takes: {', '.join(KEYS)}.")
    for key in sorted({"models", "strategies", "tasks"} - arguments.keys()):
        raise InputError(f"{path} does not say which {key} to use. Add a `{key}:` line.")
    return arguments
