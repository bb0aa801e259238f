"""MkDocs hooks for the parts of the site that are written elsewhere, so that none is a copy."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import typer
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

from rulelens.cli.app import app

ROOT = Path(__file__).parents[2]
BORROWED = {"index.md": "README.md", "changelog.md": "CHANGELOG.md"}
COMMANDS = "<!-- commands -->"


def on_files(files: Files, config: MkDocsConfig) -> None:
    for page, source in BORROWED.items():
        text = (ROOT / source).read_text("utf-8")
        text = text.replace("](docs/", "](").replace("](CHANGELOG.md", "](changelog.md")
        files.append(File.generated(config, page, content=text))


def on_page_markdown(markdown: str, **_: Any) -> str:
    return markdown.replace(COMMANDS, commands()) if COMMANDS in markdown else markdown


def commands() -> str:
    """What `--help` says of each command, as Markdown."""
    group: Any = typer.main.get_command(app)
    overview = [
        (f"[`{name}`](#rulelens-{name})", command.get_short_help_str(limit=200))
        for name, command in group.commands.items()
    ]
    sections = [_section(name, command) for name, command in group.commands.items()]
    return "\n\n".join([_table("command", overview), *sections])


def _section(name: str, command: Any) -> str:
    context, panels = typer.Context(command), defaultdict(list)
    for parameter in sorted(command.params, key=lambda own: own.param_type_name != "argument"):
        if record := parameter.get_help_record(context):
            panel = parameter.rich_help_panel or parameter.param_type_name
            panels[panel.lower()].append((f"`{record[0]}`", record[1]))
    usage = " ".join(["rulelens", name, *command.collect_usage_pieces(context)])
    tables = [_table(panel, rows) for panel, rows in panels.items()]
    return "\n\n".join([f"## rulelens {name}", f"```text\n{usage}\n```", command.help, *tables])


def _table(heading: str, rows: list[tuple[str, str]]) -> str:
    lines = [(heading, "meaning"), ("---", "---"), *rows]
    return "\n".join(f"| {name} | {' '.join(meaning.split())} |" for name, meaning in lines)
