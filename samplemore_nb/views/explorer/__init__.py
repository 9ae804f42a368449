"""Runs, transcripts, A/B pairs and tasks: one ES module, answered by DuckDB in a notebook or by data in a report."""

from samplemore_nb.views.explorer.offline import static_explorer
from samplemore_nb.views.explorer.transcripts import transcript_text
from samplemore_nb.views.explorer.widget import explorer

__all__ = ["explorer", "static_explorer", "transcript_text"]
