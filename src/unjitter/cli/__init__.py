"""The `unjitter` command. Its modules import nothing heavy until a command runs, so that `--help` is quick."""

from unjitter.cli.app import app, main

__all__ = ["app", "main"]
