"""The analysis notebooks, under papermill and in a real JupyterLab."""

# ruff: noqa: F811
import nbformat
import papermill
import pytest
from jupyter_lab import browser, lab  # noqa: F401
from playwright.sync_api import expect
from scripted_study import build_study
from stored_study import ERROR, cell, stored

from samplemore_nb.bundled import NOTEBOOKS
from samplemore_nb.views.theme import VEGA_LITE_MIME

NAMES = ("deltas", "budget_curves", "report")


def code_cells(name):
    return [each for each in nbformat.read(NOTEBOOKS / f"{name}.ipynb", 4).cells if each.cell_type == "code"]


def test_every_chart_draws_in_jupyterlab(lab, tmp_path):
    strategies = ["cot", "self_refine", "majority_vote", "adaptive"]
    build_study(tmp_path / "study", tasks=9, tool_tasks=0, strategies=strategies, budgets=[256, 512])
    folder = f"results = {str(tmp_path / 'study')!r}"
    # One kernel runs all three, since starting it is most of the cost.
    sources = [
        each.source + (f"\n{folder}" if each.metadata.get("tags") else "")
        for name in NAMES
        for each in code_cells(name)
    ]
    page = lab.run(sources)
    expect(page.locator(".vega-embed canvas, .vega-embed svg.marks")).to_have_count(7)
    assert "Javascript Error" not in page.locator(".jp-Notebook").inner_text()
    expect(page.locator(".sm-advice")).to_contain_text("Recommendation")


def test_papermill_writes_a_report_of_a_half_finished_sweep(tmp_path):
    stored(tmp_path / "study", cell("cot", [1, 0, ERROR]))
    parameters = {"results": [str(tmp_path / "study")], "path": str(tmp_path / "out.html")}
    done = papermill.execute_notebook(
        NOTEBOOKS / "report.ipynb", tmp_path / "done.ipynb", parameters, progress_bar=False
    )
    drawn = [output.data for each in done.cells for output in each.get("outputs", []) if "data" in output]
    assert sum(VEGA_LITE_MIME in data and "image/png" in data for data in drawn) == 1
    assert "Nothing to compare yet" in (tmp_path / "out.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", NAMES[:2])
@pytest.mark.parametrize("cells", [[], [cell("cot", [1, 0, ERROR])]], ids=["no runs", "one strategy and budget"])
def test_thin_results_are_no_obstacle(name, cells, tmp_path, capsys):
    stored(tmp_path, *cells)
    variables = {}
    for each in code_cells(name):
        exec(each.source, variables)
        variables["results"] = tmp_path
    with_runs = {"deltas": "m, reasoning tasks: No ", "budget_curves": "LayerChart"}
    assert (with_runs[name] if cells else "No run has finished") in capsys.readouterr().out


@pytest.mark.parametrize("name", NAMES)
def test_notebooks_are_short_and_parameterised(name):
    cells = code_cells(name)
    assert cells[0].metadata.tags == ["parameters"]
    assert all(len(each.source.splitlines()) <= 10 for each in cells)
