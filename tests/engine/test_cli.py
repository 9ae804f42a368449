import subprocess
import sys

import pytest
from engine_kit import varied
from scripted_server import Fault, ScriptedServer

import samplemore_nb as sm
from samplemore_nb.bundled import NOTEBOOKS
from samplemore_nb.cli import main
from samplemore_nb.presets import preset_names


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SAMPLEMORE_COMMAND", "")  # so that what the command sets is undone
    monkeypatch.setenv("JUPYTER_PREFER_ENV_PATH", "1")
    with ScriptedServer(varied) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", "sk-very-secret")
        yield server


def test_run_executes_the_notebook_and_ends_with_the_result(server, tmp_path, capsys):
    assert main(["run", "phase0", "--set", "models=openai/scripted", "limit=3", "--set", "budgets=100,300"]) == 0
    printed = capsys.readouterr().out
    assert "self_refine" in printed and printed.rstrip().endswith("outputs/phase0/report.html")
    out = tmp_path / "outputs/phase0"
    assert len(sm.load(out).runs) == 2 * 3 * 2 * 3 and (out / "sweep.ipynb").exists()
    assert "samplemore run phase0" in (out / "report.html").read_text(encoding="utf-8")
    assert not any(b"sk-very-secret" in path.read_bytes() for path in out.rglob("*") if path.is_file())


def test_a_refused_key_is_one_line(server, capsys):
    server.script = Fault(401, "Incorrect API key")
    assert main(["run", "demo", "--set", "models=openai/scripted"]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert "OPENAI_API_KEY" in line


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["run", "nothing"], "presets are"),
        (["run", "demo", "--set", "budget=5"], "Did you mean 'budgets'"),
        (["run", "demo", "--set", "seeds"], "key=value"),
        (["run", "demo", "--set", "seeds=many"], "seeds='many'"),
        (["run", "demo", "--set", "models={name: openai/x, api_key: sk-1}"], "executed notebook"),
        (["report", "nowhere"], "No results"),
    ],
)
def test_bad_commands_are_one_line_and_touch_nothing(server, tmp_path, capsys, words, message):
    assert main(words) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert message in line and not server.requests and not list(tmp_path.iterdir())


def test_plain_papermill_takes_a_preset_and_refuses_a_misspelt_key(server, tmp_path):
    def papermill(extra_line):
        preset = f"models: [openai/scripted]\nstrategies: [cot]\ntasks: math\nlimit: 2\nout: here\n{extra_line}"
        (tmp_path / "mine.yaml").write_text(preset, encoding="utf-8")
        command = [sys.executable, "-m", "papermill", NOTEBOOKS / "sweep.ipynb", "done.ipynb", "-f", "mine.yaml"]
        return subprocess.run(command, capture_output=True, text=True)

    assert "Did you mean 'seeds'" in papermill("seed: 2").stderr and not server.requests
    assert papermill("seeds: 2").returncode == 0 and len(sm.load("here").runs) == 4


@pytest.mark.parametrize("name", preset_names())
def test_every_preset_has_a_bill(name, tmp_path):
    arguments = sm.load_preset(name, {"out": tmp_path})
    if arguments["tasks"] == "gsm8k":  # a download
        arguments["tasks"] = "math"
    if "code" in arguments.get("categories", []):  # needs a sandbox
        arguments["categories"].remove("code")
    assert sm.sweep(**arguments, dry_run=True).runs_to_do > 0


def test_init_keeps_the_users_edits(tmp_path):
    (tmp_path / "tour.ipynb").write_text("mine", encoding="utf-8")
    assert main(["init", str(tmp_path)]) == 0
    assert (tmp_path / "tour.ipynb").read_text(encoding="utf-8") == "mine"
    assert (tmp_path / "sweep.ipynb").exists() and (tmp_path / "presets/demo.yaml").exists()
