"""Runs, transcripts, A/B pairs and tasks: one ES module, answered by DuckDB in a notebook or by data in a report."""

from .offline import static_explorer
from .transcripts import transcript_text
from .widget import explorer

__all__ = ["explorer", "static_explorer", "transcript_text"]
