"""The manual's examples run as written, with a scripted server standing in for their models."""

import re
import shutil
from pathlib import Path

import ipywidgets
import pytest
from engine_kit import varied
from scripted_server import ScriptedServer
from stored_study import FORMAT_1_STUDY

import samplemore_nb as sm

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
            shutil.copytree(FORMAT_1_STUDY, f"outputs/{name}")
    Path("my_questions.csv").write_text("prompt,answer\nWhat is 2 + 2?,4\nWhat is 2 + 3?,5\n", encoding="utf-8")
    exec(re.sub(r'"ollama/[^"]+"', '"ollama/scripted"', source), {"sm": sm, "__name__": "__main__"})
    for written in Path("outputs").glob("*/sweeps"):
        assert (sm.load(written.parent).runs.status == "ok").all()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, heading in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if heading:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles], target.name
