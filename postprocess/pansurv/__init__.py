"""Runs pansurv studies from Python, on files or data frames, and reads their results. See docs/guides/python.md."""

from .errors import BadInput, Error, Stopped
from .results import Results
from .running import check, init, run

__all__ = ["BadInput", "Error", "Results", "Stopped", "check", "init", "run"]
