"""The notebooks that teach: their kept outputs are today's, and those that call a model run on a scripted one."""

import ast
import re

import nbformat
import papermill
import pytest
from engine_kit import varied
from essays import ESSAYS, executed, shown_text
from scripted_server import Fault, ScriptedServer

import samplemore_nb as sm
from samplemore_nb.bundled import NOTEBOOKS

NAMES = sorted(path.stem for path in NOTEBOOKS.glob("*.ipynb"))


def read(name):
    return nbformat.read(NOTEBOOKS / f"{name}.ipynb", 4)


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with ScriptedServer(varied) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", "k")
        yield server


def outputs_on_scripted_model(name):
    done = papermill.execute_notebook(
        NOTEBOOKS / f"{name}.ipynb", None, {"model": "openai/scripted"}, progress_bar=False
    )
    return [output for cell in done.cells for output in cell.get("outputs", [])]


@pytest.mark.parametrize("name", ESSAYS)
def test_kept_outputs_are_up_to_date_and_small(name):
    assert shown_text(read(name)) == shown_text(executed(name)), "Run `make essays`, and check the text against it."
    assert (NOTEBOOKS / f"{name}.ipynb").stat().st_size < 150_000


@pytest.mark.parametrize("name", sorted(set(NAMES) - set(ESSAYS)))
def test_the_other_notebooks_keep_no_outputs(name):
    assert not any(cell.get("outputs") for cell in read(name).cells)


@pytest.mark.parametrize("name", NAMES)
def test_only_public_names_are_used(name):
    source = "\n".join(cell.source for cell in read(name).cells if cell.cell_type == "code")
    imports = [
        ast.unparse(node) for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Import | ast.ImportFrom)
    ]
    assert [line for line in imports if "samplemore" in line] == ["import samplemore_nb as sm"]
    assert set(re.findall(r"\bsm\.(\w+)", source)) <= set(sm.__all__)


@pytest.mark.parametrize("name", NAMES)
def test_links_lead_somewhere(name):
    text = "\n".join(cell.source for cell in read(name).cells if cell.cell_type == "markdown")
    assert [target for target in re.findall(r"\]\((?!https:)([^)]+)", text) if not (NOTEBOOKS / target).exists()] == []


def test_the_tour_ends_in_a_policy_that_answers(server):
    outputs = outputs_on_scripted_model("tour")
    assert sm.load_policy("outputs/tour/policy.yaml").model.name == "openai/scripted"
    assert "6 pens" in str(server.requests[-1])
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 1


def test_the_tour_goes_on_without_a_model(server):
    server.script = Fault(401, "Incorrect API key")
    outputs = outputs_on_scripted_model("tour")
    assert any("goes on with the recorded study" in output.get("text", "") for output in outputs)
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 1


def test_the_lesson_on_strategies_tests_its_idea_against_a_vote(server):
    outputs = outputs_on_scripted_model("own_strategy")
    runs = sm.load("outputs/own_strategy").runs
    assert (runs.status == "ok").all() and (runs.strategy == "first_to_repeat").sum() == 30
    assert any("a vote of" in output.get("data", {}).get("text/plain", "") for output in outputs)
