"""One self-contained HTML page about a model and how it does on labeled records."""

from sparsefeat.report.page import render_report

__all__ = ["render_report"]
