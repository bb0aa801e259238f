"""What an install without extras must do. `make plain-test` runs this in an empty folder."""

import json
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import joblib
import pandas as pd
from sklearn.datasets import load_wine
from sklearn.ensemble import RandomForestClassifier

import rulelens
from rulelens.runtime.extras import EXTRAS


def command(line, status=0):
    program = Path(sys.executable).with_name("rulelens")
    done = subprocess.run([program, *line.split()], capture_output=True, text=True)
    assert done.returncode == status, f"rulelens {line}\n{done.stderr}"
    return done.stderr if status else done.stdout


def refusal(job):
    try:
        job()
    except rulelens.RulelensError as error:
        return str(error)
    return "It was not refused."


assert "site-packages" in rulelens.__file__, rulelens.__file__
assert not [package for package in EXTRAS if find_spec(package)]

scores = json.loads(command("demo --json"))["scores"]
assert scores["network_accuracy"] > 0.95 and scores["fidelity"] > 0.85, scores
assert "data:image/png" in Path("rulelens-demo/report.html").read_text("utf-8")

wine = load_wine(as_frame=True)
model = RandomForestClassifier(20, random_state=0).fit(wine.data, wine.target)
joblib.dump(model, "forest.joblib")
wine.frame.to_csv("wine.csv", index=False)
wine.frame.to_excel("wine.xlsx", index=False)
command("extract forest.joblib wine.csv --label target --trust -o out")
assert "proline" in Path("out/report.html").read_text("utf-8")
predicted = pd.DataFrame(json.loads(command("predict out wine.xlsx --json")))["prediction"]
assert (predicted.astype(int) == model.predict(wine.data)).mean() > 0.9
command("explain out wine.csv --model forest.joblib --trust --label target")
command("audit out wine.csv --model forest.joblib --trust --label target -o audit.html")
assert "CASE" in command("export out --format sql")

# A pickle of a PyTorch class, as joblib would find it inside a pipeline.
Path("net.pkl").write_bytes(b"ctorch.nn\nReLU\n.")
for name in ("net.onnx", "net.pt", "wine.parquet"):
    Path(name).write_bytes(b"never read")
refusals = [
    ("torch", command("train wine.csv --label target -o net", status=1)),
    ("torch", refusal(lambda: rulelens.train(wine.data, wine.target))),
    ("torch", refusal(lambda: rulelens.load_model("net.pkl", trust=True))),
    ("torch", refusal(lambda: rulelens.extract("net.pt", wine.data))),
    ("onnx", refusal(lambda: rulelens.extract("net.onnx", wine.data))),
    ("parquet", refusal(lambda: rulelens.read("wine.parquet"))),
]
for extra, message in refusals:
    assert f"pip install '.[{extra}]'" in message and "Traceback" not in message, message
