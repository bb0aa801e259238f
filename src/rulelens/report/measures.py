"""The measures in plain words, for the terminal and the page alike."""

from rulelens.extraction.record import Record, Sizes
from rulelens.rules.scores import Scores
from rulelens.rules.wording import number, plural

MEANINGS = {
    "fidelity": "the rules alone give the model's class",
    "explained": "a rule fires, and all that fire give the model's class",
    "coverage": "at least one rule fires",
    "conflicts": "rules of several classes fire",
    "accuracy": "the rules alone give the true label",
    "network_accuracy": "the model gives the true label",
}
NAMES = {"network_accuracy": "model accuracy"}
BASES = {
    "test": "{} from test data, which the search never saw",
    "held back": "{} held back from the search, out of those that it was given",
    "training": "{} of the training data; the rules were made from these, so new ones score lower",
    "mixed": "{}, some of them from the training data; new ones score lower",
}
STEPS = {
    "features": "finding the features",
    "confirming": "trying the features on the model",
    "synthetic samples": "making synthetic samples",
    "search": "searching for rules",
    "wording": "putting the features into words",
}
WRITTEN = "{}; a person wrote the rules, and if these guided that, new ones score lower"


def measured_on(scores: Scores | Sizes, written: bool = False, noun: str = "sample") -> str:
    """Nobody knows which samples the writer of some rules has looked at."""
    return (WRITTEN if written else BASES[scores.basis]).format(plural(scores.samples, noun))


def cues_note(record: Record) -> str:
    """Mild, since now and then something is shuffled that is no cue."""
    if not record.broken_cues:
        return ""
    return (
        "In the training data, the following seemed to go with the class more than the model heeds "
        f"it, and was shuffled before the rules were fitted: {'; '.join(record.broken_cues)}. "
        "The scores are those of real samples."
    )


def time_note(record: Record) -> str:
    if not record.cut_short:
        return ""
    *others, last = (STEPS[step] for step in record.cut_short)
    steps = f"{', '.join(others)} and {last}" if others else last
    doubt = " So a condition may test something that only goes with the model's answer."
    return (
        f"The time limit cut short {steps}.{doubt * ('confirming' in record.cut_short)} The scores "
        "are true of these rules, and more time may give better ones."
    )


def error_note(scores: Scores) -> str:
    """For bands: how far the rules are from the model, in the output's own units."""
    errors = scores.error, scores.least_error, scores.baseline_error
    if None in errors:
        return ""
    error, least, baseline = (number(float(f"{value:.3g}")) for value in errors)
    return (
        f"Taking each band for its typical value, the rules miss the model's output by {error} on "
        f"average. The right band every time would miss it by {least}, and always answering the "
        f"median by {baseline}."
    )


def measures(scores: Scores) -> list[tuple[str, float, str]]:
    """The name, value and meaning of each measure that the scores have."""
    found = ((name, getattr(scores, name), meaning) for name, meaning in MEANINGS.items())
    return [
        (NAMES.get(name, name), value, text) for name, value, text in found if value is not None
    ]
