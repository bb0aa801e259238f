"""The command line: argument handling and nothing else."""

from rulelens.cli.running import main

__all__ = ["main"]
