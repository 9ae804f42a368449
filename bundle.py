"""Build hook: a wheel carries the notebooks, tasks and study. An editable install reads them from the checkout."""

from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class Bundle(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, dict[str, str]]) -> None:
        if version == "editable":
            return
        root = Path(self.root)
        for pattern in ("notebooks/*.ipynb", "notebooks/presets/*.yaml", "tasks/*.json", "data/study/*/*"):
            for path in root.glob(pattern):
                build_data["force_include"][str(path)] = f"samplemore_nb/_bundled/{path.relative_to(root).as_posix()}"
