"""The `samplemore` command."""

import argparse
import atexit
import gc
import logging
import os
import shlex
import shutil
import sys
import warnings
from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from samplemore_nb import errors
from samplemore_nb.bundled import NOTEBOOKS
from samplemore_nb.engine.manifest import COMMAND_VARIABLE
from samplemore_nb.errors import InputError, SamplemoreError
from samplemore_nb.models import Model
from samplemore_nb.models.address import public_url
from samplemore_nb.presets import load_preset, preset_names, read_setting
from samplemore_nb.results import load
from samplemore_nb.store import hold_folder
from samplemore_nb.sweeping import sweep

# Papermill and Altair import jsonschema, which spends over a second on this optional grammar of web addresses.
_SLOW_IMPORT = "rfc3987_syntax"


def main(argv: Sequence[str] | None = None) -> int:
    sys.modules.setdefault(_SLOW_IMPORT, None)  # type: ignore[arg-type]
    gc.set_threshold(50_000)  # by default, the imports of pandas and SciPy set off hundreds of collections
    atexit.register(gc.freeze)  # collecting their modules at exit takes a fifth of a second, and frees nothing of use
    options = vars(_parser().parse_args(argv))
    try:
        options.pop("command")(**options)
    except (SamplemoreError, OSError) as error:
        print(f"samplemore: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("samplemore: stopped. The same command resumes.", file=sys.stderr)
        return 130
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("samplemore", description="Find the best way to spend a token budget.")
    parser.add_argument("--version", action="version", version=version("samplemore"))
    parser.set_defaults(command=parser.print_help)
    commands = parser.add_subparsers()

    command = commands.add_parser("run", help="run a sweep and write its report; the same command resumes")
    command.add_argument("preset", help=f"a YAML file, or one of: {', '.join(preset_names())}")
    command.add_argument(
        "--set",
        dest="changes",
        action="extend",
        nargs="+",
        default=[],
        metavar="KEY=VALUE",
        help="override a setting; the value is YAML, as in 'budgets=[512, 1024]'",
    )
    command.add_argument("--dry-run", action="store_true", help="show the bill and stop")
    command.set_defaults(command=run)

    command = commands.add_parser("report", help="write one HTML report on one or more results folders")
    command.add_argument("folders", nargs="*", type=Path, metavar="DIR", help="default: the recorded study")
    command.add_argument("-o", "--output", type=Path, help="default: report.html in the first folder")
    command.set_defaults(command=report)

    command = commands.add_parser("import", help="make results and a report from the logs of other tools")
    command.add_argument("logs", nargs="+", metavar="FILE", help="logs, tables of replies, or folders of them")
    command.add_argument(
        "-o", "--out", type=Path, default="outputs/imported", metavar="DIR", help="default: %(default)s"
    )
    command.add_argument("--tasks", help="a file or suite with the questions and golds")
    command.add_argument("--grader", help="a grader's name, or 'source' to keep the logs' own grades")
    command.add_argument("--model", help="the name of the model that wrote the replies")
    command.add_argument("--columns", nargs="+", default=[], metavar="KEY=NAME", help="as in reply=output prompt=text")
    command.set_defaults(command=import_files)

    command = commands.add_parser("init", help="copy the notebooks and presets into a folder to work in")
    command.add_argument("folder", type=Path, metavar="DIR")
    command.set_defaults(command=init)
    return parser


def run(preset: str, changes: list[str], dry_run: bool) -> None:
    arguments = load_preset(preset, dict(map(read_setting, changes)))
    bill = sweep(**arguments, dry_run=True)
    _refuse_secrets(arguments["models"])
    print(bill if dry_run else replace(bill, notes=(), preview=""), flush=True)  # the sweep says its notes itself
    if dry_run:
        return
    out = Path(arguments["out"]).expanduser()
    with hold_folder(out):  # refuse now, rather than overwrite a running sweep's notebook
        pass
    named = Path(preset).name if Path(preset).is_absolute() else preset
    settings = [word for change in changes if "://" not in change for word in ("--set", change)]
    os.environ[COMMAND_VARIABLE] = shlex.join(["samplemore", "run", named, *settings])
    _execute(NOTEBOOKS / "sweep.ipynb", out / "sweep.ipynb", arguments)


def _refuse_secrets(models: Any) -> None:
    for model in map(Model.of, models if isinstance(models, list) else [models]):
        if model.api_key or any(public_url(url) != url for url in model.urls):
            raise InputError(
                "A key in a preset would be copied into the executed notebook. "
                "Set OPENAI_BASE_URL and OPENAI_API_KEY instead, in the environment or in .env."
            )


def _execute(notebook: Path, executed: Path, parameters: dict[str, Any]) -> None:
    import papermill

    os.environ["JUPYTER_PREFER_ENV_PATH"] = "1"  # or a user-level kernel could run another Python
    logging.getLogger("papermill").setLevel(logging.CRITICAL)
    try:
        papermill.execute_notebook(
            notebook,
            str(executed).replace("{", "{{").replace("}", "}}"),
            parameters,
            progress_bar=False,
            stdout_file=sys.stdout,
            extra_arguments=[
                "--log-level=CRITICAL",  # the kernel complains when Ctrl-C shuts it down
                f"--InteractiveShellApp.exec_lines=import sys; sys.modules.setdefault({_SLOW_IMPORT!r}, None)",
            ],
        )
    except papermill.PapermillExecutionError as error:
        expected = error.ename in vars(errors)
        raise SamplemoreError(error.evalue if expected else f"{error.ename}: {error.evalue} (see {executed})") from None


def report(folders: list[Path], output: Path | None) -> None:
    path = output or (folders[0] if folders else Path("outputs/recorded_study")) / "report.html"
    results = load(*folders)
    print(results.summary())
    results.report(path)
    print(f"\nReport: {path}")


def import_files(logs: list[str], out: Path, columns: list[str], **options: Any) -> None:
    from samplemore_nb.importing import import_logs

    named = {key: name or None for key, _, name in (pair.partition("=") for pair in columns)}
    with warnings.catch_warnings(record=True) as caught:
        try:
            results = import_logs(logs, out, columns=named or None, **options)
        except InputError:
            print(*(f"samplemore: {each.message}\n" for each in caught), sep="", end="", file=sys.stderr)
            raise
    for note in (str(each.message) for each in caught if str(each.message) not in results.store.problems):
        print(f"samplemore: {note}", file=sys.stderr)  # the summary holds the others
    print(f"\n{results.summary()}\n\nReport: {results.report(out / 'report.html')}")


def init(folder: Path) -> None:
    for source in sorted([*NOTEBOOKS.glob("*.ipynb"), *NOTEBOOKS.glob("presets/*.yaml")]):
        target = folder / source.relative_to(NOTEBOOKS)
        if target.exists():
            print(f"Kept your {target}")
        else:
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target)
    print(f"The notebooks are in {folder}. Begin with: jupyter lab {shlex.quote(str(folder / 'tour.ipynb'))}")
