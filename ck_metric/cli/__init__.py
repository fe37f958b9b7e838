"""The `ck-metric` command: arguments and printing only."""

from .app import main

__all__ = ["main"]
