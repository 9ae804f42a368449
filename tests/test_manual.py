"""The manual's examples and the tour run as written, with a scripted server standing in for their models."""

import re
import shutil
from pathlib import Path

import ipywidgets
import papermill
import pytest
from engine_kit import varied
from scripted_server import ScriptedServer

import samplemore_nb as sm
from samplemore_nb.bundled import NOTEBOOKS, STUDY

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with ScriptedServer(varied) as server:
        for name, value in {"OLLAMA_HOST": server.host, "OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": "k"}.items():
            monkeypatch.setenv(name, value)
        yield server
        ipywidgets.Widget.close_all()


@pytest.mark.parametrize("page", [p for p in PAGES if EXAMPLE.search(p.read_text("utf-8"))], ids=lambda page: page.name)
def test_examples_run(page, server, monkeypatch, request):
    source = "\n".join(EXAMPLE.findall(page.read_text("utf-8")))
    if "load_pool" in source:
        monkeypatch.setenv("SAMPLEMORE_DATA", str(request.getfixturevalue("shared") / "data"))
    for name in ("demo", "phase0"):
        if f'"outputs/{name}"' in source:
            shutil.copytree(STUDY, f"outputs/{name}")
    Path("my_questions.csv").write_text("prompt,answer\nWhat is 2 + 2?,4\nWhat is 2 + 3?,5\n", encoding="utf-8")
    exec(re.sub(r'"ollama/[^"]+"', '"ollama/scripted"', source), {"sm": sm, "__name__": "__main__"})
    for written in Path("outputs").glob("*/sweeps"):
        assert (sm.load(written.parent).runs.status == "ok").all()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_tour_runs(server):
    tour = papermill.execute_notebook(NOTEBOOKS / "tour.ipynb", None, {"model": "openai/scripted"}, progress_bar=False)
    shown = [output.get("data", {}) for cell in tour.cells for output in cell.get("outputs", [])]
    assert server.requests and sum("image/png" in data for data in shown) == 2
