"""The command line: argument handling and nothing else."""

from rulelens.cli.app import main

__all__ = ["main"]
