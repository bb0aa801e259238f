"""Progress and results in a real JupyterLab: as they run, as they are saved, and unsigned."""

import json
import os
import re
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import nbformat
import pytest
from playwright.sync_api import Page, expect

# Nothing here is timed: this only ends a wait that would never end, even on a loaded machine.
SECONDS = 300
PATIENT = {"timeout": SECONDS * 1000}
COLUMN = "<b>pay</b> in $, and not $\\alpha$"
CLASSES = ['<img src=x onerror="alert(1)">', "[/bold] </iframe><script>alert(2)</script>"]
CELLS = {
    "setup": f"""
import sys
sys.modules["ipywidgets"] = None
import numpy as np, pandas as pd, rulelens
from rulelens.runtime.progress import showing_progress, task
rng = np.random.default_rng(0)
x = pd.DataFrame(rng.integers(0, 90, (400, 2)), columns=[{COLUMN!r}, "age"])
x["name"] = [f"customer-{{at}}" for at in range(len(x))]
model = lambda rows: ((rows.iloc[:, 0] >= 40) & (rows.age >= 30)).to_numpy().astype(int)
options = dict(class_names={CLASSES!r}, n_jobs=1)""",
    "extract": "found = rulelens.extract(model, x, **options)",
    "describe": "page = rulelens.describe(model, x, size=2, progress=True, **options)",
    "quiet": "audit = found.audit(progress=False)",
    "explanation": "found",
    "page": "page",
    "rule": "found.rules[0]",
    "rules": "found.rules",
    "scores": "found.evaluate(x)",
    "audit": "audit",
    "reason": "found.explain(x.iloc[0])",
    "interrupt": """
import time
with showing_progress(None), task("Waiting", 4) as advance:
    advance(1)
    while True: time.sleep(0.05)""",
    "error": 'with showing_progress(None), task("Failing", 4): 1 / 0',
}
SETTINGS = {
    "notebook-extension/tracker": {"windowingMode": "none"},
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
}


@dataclass
class Lab:
    page: Page
    folder: Path

    def command(self, name, **arguments):
        script = "async ([name, given]) => { await jupyterapp.commands.execute(name, given) }"
        self.page.evaluate(script, [name, arguments])

    def output(self, name, notebook=0):
        cells = self.page.locator(".jp-NotebookPanel").nth(notebook).locator(".jp-CodeCell")
        return cells.nth(list(CELLS).index(name)).locator(".jp-OutputArea-output")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Its folder and its address. It has a home of its own, so it trusts no notebook yet."""
    folder, home = tmp_path_factory.mktemp("notebooks"), tmp_path_factory.mktemp("jupyter")
    for name, values in SETTINGS.items():
        path = home / "@jupyterlab" / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps(values))
    places = ["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"]
    places += ["JUPYTERLAB_SETTINGS_DIR", "JUPYTERLAB_WORKSPACES_DIR"]
    command = [
        sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1",
        "--port=0", "--expose-app-in-browser", "--LabApp.extension_manager=readonly",
        "--ServerApp.jpserver_extensions=jupyter_lsp=False",
    ]  # fmt: skip
    log, environment = home / "log", os.environ | dict.fromkeys(places, str(home))
    with (
        log.open("w") as out,
        subprocess.Popen(command, cwd=folder, env=environment, stdout=out, stderr=out) as process,
    ):
        try:
            end = time.monotonic() + SECONDS
            while not (found := re.search(r"http://127\S+/lab\?token=\w+\n", log.read_text())):
                assert process.poll() is None and time.monotonic() < end, log.read_text()
                time.sleep(0.1)
            yield folder, found[0].strip()
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def lab(browser, server):
    """After every cell has run and the notebook is saved. No script of a user's may run."""
    folder, address = server
    cells = [nbformat.v4.new_code_cell(source.strip()) for source in CELLS.values()]
    metadata = {"kernelspec": {"name": "python3", "display_name": "Python"}}
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=metadata), folder / "own.ipynb")
    with browser.new_context(viewport={"width": 900, "height": 600}) as context:
        page, dialogs = context.new_page(), []
        page.set_default_timeout(SECONDS * 1000)
        page.on("dialog", lambda dialog: (dialogs.append(dialog.message), dialog.dismiss()))
        page.goto(address)
        page.wait_for_function("window.jupyterapp?.restored.then(() => true)", polling=200)
        lab = Lab(page, folder)
        lab.command("docmanager:open", path="own.ipynb")
        session = "jupyterapp.shell.currentWidget?.sessionContext"
        page.wait_for_function(f"{session}?.kernelDisplayStatus == 'idle'", polling=200)

        page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
        running = lab.output("interrupt").locator("progress[value='25']")
        failed = page.locator(".jp-OutputArea-output", has_text="Traceback")
        expect(running.or_(failed)).to_be_attached(**PATIENT)
        assert not failed.count(), failed.inner_text()
        lab.command("notebook:interrupt-kernel")
        expect(lab.output("interrupt").last).to_contain_text("KeyboardInterrupt", **PATIENT)
        page.locator(".jp-CodeCell .cm-content").last.click()
        lab.command("notebook:run-cell")
        expect(lab.output("error").last).to_contain_text("ZeroDivisionError", **PATIENT)
        page.evaluate("jupyterapp.shell.currentWidget.context.save()")
        yield lab
    assert dialogs == []


@pytest.fixture(scope="module")
def saved(lab):
    cells = nbformat.read(lab.folder / "own.ipynb", 4).cells
    return {name: cell.outputs for name, cell in zip(CELLS, cells, strict=True)}


@pytest.mark.parametrize("name", ["extract", "describe"])
def test_a_call_shows_one_bar_that_finishes(lab, saved, name):
    expect(lab.output(name)).to_have_count(1)
    expect(lab.output(name)).to_contain_text("Done in")
    assert lab.output(name).locator("progress").evaluate("bar => bar.position") == 1
    (output,) = saved[name]
    assert output.data["text/plain"].startswith("Done in")


def test_progress_can_be_turned_off(saved):
    assert saved["setup"] == saved["quiet"] == []


@pytest.mark.parametrize(("name", "words"), [("interrupt", "Interrupted"), ("error", "Stopped")])
def test_no_bar_is_left_where_the_work_was_cut_short(lab, saved, name, words):
    expect(lab.output(name).first).to_contain_text(words)
    expect(lab.output(name).locator("progress")).to_have_count(0)
    bar, error = saved[name]
    assert bar.data["text/plain"].startswith(words) and error.output_type == "error"


def test_its_author_sees_the_report_and_not_the_rules_twice(lab):
    output = lab.output("explanation")
    expect(output.locator("iframe").content_frame.locator("body")).to_contain_text(
        COLUMN, **PATIENT
    )
    expect(output.locator(".rulelens")).to_be_hidden()


def test_the_saved_notebook_holds_no_sample(saved):
    assert not re.search(r"customer-\d", json.dumps(saved))


def test_unsigned_it_shows_every_result_and_text_stays_text(lab):
    notebook = nbformat.read(lab.folder / "own.ipynb", 4)
    notebook.metadata["sent by"] = "someone else"
    nbformat.write(notebook, lab.folder / "sent.ipynb")
    no_kernel = {"shouldStart": False, "canStart": False}
    lab.command("docmanager:open", path="sent.ipynb", kernelPreference=no_kernel)
    wanted = {
        "explanation": [f"{COLUMN} >= 40", "age >= 30", *CLASSES],
        "page": [COLUMN, "age", *CLASSES],
        "rule": ["IF ", " THEN ", "It fires on"],
        "rules": [f"{COLUMN} >= 40", *CLASSES],
        "scores": ["fidelity", "100%", *CLASSES],
        "audit": ["Cues", COLUMN],
        "reason": ["The model says", "What would have to differ"],
    }
    for name, texts in wanted.items():
        output = lab.output(name, notebook=1)
        expect(output.locator(".rulelens")).to_be_visible(**PATIENT)
        expect(output.locator("iframe, img, script, b, mjx-container")).to_have_count(0)
        shown = output.inner_text()
        assert [text for text in texts if text not in shown] == [], shown
    expect(lab.output("extract", notebook=1).locator("progress")).to_be_visible()
