"""The notebooks that keep their outputs, so that they can be read without being run. `make essays` runs this file."""

import base64
import io

import nbformat
import papermill
from PIL import Image

from samplemore_nb.bundled import NOTEBOOKS

ESSAYS = ("deltas", "budget_curves", "transcripts", "by_hand", "adaptive_lab")
KEPT = ("text/plain", "text/html", "image/png")


def executed(name):
    """The notebook as it is committed: run on the recorded study, and without times, widgets or the charts' data."""
    notebook = nbformat.read(NOTEBOOKS / f"{name}.ipynb", 4)
    done = papermill.execute_notebook(NOTEBOOKS / f"{name}.ipynb", None, progress_bar=False)
    for cell, run in zip(notebook.cells, done.cells, strict=True):
        if cell.cell_type == "code":
            cell.execution_count, cell.outputs = run.execution_count, _for_reading(run.outputs)
    return notebook


def _for_reading(outputs):
    kept = []
    for output in outputs:
        if "text" in output and kept and "text" in kept[-1]:  # where a stream is split depends on timing
            kept[-1].text += output.text
        elif "text" in output:
            kept.append(output)
        elif not any("widget" in kind for kind in output.data):
            output.data = {kind: output.data[kind] for kind in KEPT if kind in output.data}
            if "image/png" in output.data:
                output.data["image/png"] = _with_fewer_colours(output.data["image/png"])
            kept.append(output)
    return kept


def _with_fewer_colours(png):
    """A chart needs few, and its file is then a quarter of the size."""
    image, smaller = Image.open(io.BytesIO(base64.b64decode(png))), io.BytesIO()
    image.convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(
        smaller, "png", optimize=True
    )
    return base64.b64encode(smaller.getvalue()).decode()


def shown_text(notebook):
    """A chart stands here as its title, since its picture depends on the machine's fonts."""
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    return [output.text if "text" in output else output.data["text/plain"] for output in outputs]


if __name__ == "__main__":
    for name in ESSAYS:
        nbformat.write(executed(name), NOTEBOOKS / f"{name}.ipynb")
