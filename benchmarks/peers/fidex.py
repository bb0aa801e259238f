"""Running dimlpfidex's two extractors, which take text files and give text files."""

import json
import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.isolation import Clock
from benchmarks.matrices import Matrices
from benchmarks.peers.scoring import Condition, Found, Rule

# Its default of 1,500 would charge it for training that a copy of a smooth network does not need.
DIMLP_EPOCHS = 300
DIMLP_RULE = re.compile(r"^Rule \d+: (.*?)Class = (\d+) \(\d+\)", re.MULTILINE)
DIMLP_CONDITION = re.compile(r"\(x(\d+) ([<>]) (\S+)\)")


@dataclass(frozen=True)
class Files:
    """The training set, standardised: both tools put their stairs between -5 and 5."""

    folder: Path
    mean: np.ndarray
    deviation: np.ndarray
    n_classes: int

    @staticmethod
    def write(problem: Matrices, folder: Path) -> "Files":
        x, classes = problem.train()
        mean, deviation = x.mean(0, np.float64), x.std(0, np.float64)
        deviation[deviation == 0] = 1
        kept = problem.folder / "standardised.txt"
        if not kept.exists():
            np.savetxt(folder / "x.txt", (x - mean) / deviation, "%.7g")
            shutil.move(folder / "x.txt", kept)
        (folder / "x.txt").hardlink_to(kept)
        n_classes = int(classes.max()) + 1
        np.savetxt(folder / "classes.txt", np.eye(n_classes)[classes], "%d")
        # Biases, then weights, of the layer before the stairs. It has nothing left to do.
        np.savetxt(folder / "weights.txt", [np.zeros(len(mean)), np.ones(len(mean))], "%d")
        return Files(folder, mean, deviation, n_classes)

    def run(self, program: Callable[[str], int], options: str, timing: str) -> float:
        """The seconds that the program reports after the words `timing`."""
        status = program(
            f"--root_folder {self.folder} --train_data_file x.txt --train_class_file classes.txt "
            f"--nb_attributes {len(self.mean)} --nb_classes {self.n_classes} "
            f"--console_file console.txt {options}"
        )
        console = self.read("console.txt")
        seconds = re.search(rf"{timing} (\S+) sec", console)
        if status or not seconds:
            raise RuntimeError(f"dimlpfidex gave status {status}: {console[-200:]!r}")
        return float(seconds[1])

    def read(self, name: str) -> str:
        return (self.folder / name).read_text("utf-8", "replace")

    def in_units(self, rules: list[Rule]) -> list[Rule]:
        def restored(feature: int, op: str, threshold: float) -> Condition:
            return Condition(feature, op, threshold * self.deviation[feature] + self.mean[feature])

        return [Rule(label, tuple(restored(*test) for test in tests)) for label, tests in rules]


def fidexglo(clock: Clock, problem: Matrices, dropout: float = 0) -> Found:
    from dimlpfidex import fidex

    files = Files.write(problem, clock.folder)
    options = (
        "--train_pred_file classes.txt --weights_file weights.txt --global_rules_outfile rules.json"
        f" --heuristic 3 --dropout_dim {dropout} --dropout_hyp {dropout} --seed 1"
    )
    # Its own figure leaves out the reading and writing of files.
    clock.seconds = clock.time(
        lambda: files.run(fidex.fidexGloRules, options, "ended in"), repeat_if_short=False
    )
    return Found(files.in_units(fidexglo_rules(files.read("rules.json"))))


def dimlp(clock: Clock, problem: Matrices) -> Found:
    """It explains only networks of its own, so one is first trained on our network's classes."""
    from dimlpfidex import dimlp as programs

    files = Files.write(problem, clock.folder)
    steps = [
        (programs.dimlpTrn, f"--nb_epochs {DIMLP_EPOCHS} --seed 1"),
        (programs.dimlpRul, "--weights_file dimlp.wts --hidden_layers_file hidden_layers.out"),
    ]
    training, extracting = clock.time(
        lambda: [files.run(*step, "Full execution time =") for step in steps], repeat_if_short=False
    )
    clock.seconds = training + extracting
    return Found(files.in_units(dimlp_rules(files.read("dimlp.rls"))), training_seconds=training)


def fidexglo_rules(text: str) -> list[Rule]:
    return [
        Rule(
            rule["outputClass"],
            tuple(
                Condition(test["attribute"], ">=" if test["inequality"] else "<", test["value"])
                for test in rule["antecedents"]
            ),
        )
        for rule in json.loads(text)["rules"]
    ]


def dimlp_rules(text: str) -> list[Rule]:
    """The file counts features and classes from 1, and writes ">" for "not below"."""
    return [
        Rule(
            int(label) - 1,
            tuple(
                Condition(int(feature) - 1, ">=" if op == ">" else "<", float(threshold))
                for feature, op, threshold in DIMLP_CONDITION.findall(tests)
            ),
        )
        for tests, label in DIMLP_RULE.findall(text)
    ]
