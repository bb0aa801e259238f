"""The manual is true: its Python runs, its links lead somewhere, and its reference is whole."""

import re
from pathlib import Path

import pytest

import rulelens
from docs.tools.examples import run_examples
from docs.tools.hooks import commands
from rulelens.cli.app import app

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_examples_run_and_links_lead_somewhere(page, tmp_path):
    run_examples(page, tmp_path)
    prose = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_has_every_public_name():
    text = "".join(page.read_text("utf-8") for page in ROOT.glob("docs/reference/api/*.md"))
    assert set(re.findall(r"^::: rulelens\.(\w+)$", text, re.MULTILINE)) == set(rulelens.__all__)


def test_the_reference_has_every_command_with_its_options():
    sections = dict(part.split("\n", 1) for part in commands().split("\n## rulelens ")[1:])
    assert set(sections) == {command.callback.__name__ for command in app.registered_commands}
    assert "--max-shift" in sections["check"] and "--max-shift" not in sections["describe"]
    assert re.search(r"--method.*points.*lines that add up", sections["describe"])


def test_the_commands_in_the_manual_have_the_options_that_it_gives_them():
    sections = dict(part.split("\n", 1) for part in commands().split("\n## rulelens ")[1:])
    text = "\n".join(page.read_text("utf-8") for page in PAGES)
    calls = re.findall(r"^rulelens (\w+) ([^#\n]*)", text, re.MULTILINE)
    calls = [(name, rest) for name, rest in calls if name in sections]
    used = {(name, flag) for name, rest in calls for flag in re.findall(r" (--[\w-]+)", rest)}
    assert len(used) > 20
    assert [pair for pair in used if not re.search(rf"{pair[1]}[ `,]", sections[pair[0]])] == []
