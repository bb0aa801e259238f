"""Turn a trained model into a few IF-THEN rules that a person can read, check and run."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from rulelens.runtime.extras import naming_extras

if TYPE_CHECKING:
    from rulelens.api import describe, discretise, extract, layers, load
    from rulelens.audit.repairing import mend, repair
    from rulelens.data.dataset import Dataset
    from rulelens.data.reading import read
    from rulelens.errors import PreprocessingWarning, RulelensError, TruncationWarning
    from rulelens.estimator import RuleClassifier
    from rulelens.explanation import Explanation
    from rulelens.extraction.opening import load_model
    from rulelens.models.scaling import Scaling
    from rulelens.reasons.belief import Belief
    from rulelens.reasons.counterfactual import Counterfactual
    from rulelens.reasons.reason import Reason
    from rulelens.rules.condition import Condition
    from rulelens.rules.model import Case
    from rulelens.rules.rule import Rule
    from rulelens.rules.ruleset import RuleSet
    from rulelens.rules.scores import Scores
    from rulelens.training.model import TrainedModel
    from rulelens.training.trainer import train

# Each name is imported on first use, so that running saved rules never loads torch or numba.
_HOMES = {
    "Belief": "reasons.belief",
    "Case": "rules.model",
    "Condition": "rules.condition",
    "Counterfactual": "reasons.counterfactual",
    "Dataset": "data.dataset",
    "Explanation": "explanation",
    "PreprocessingWarning": "errors",
    "Reason": "reasons.reason",
    "Rule": "rules.rule",
    "RuleClassifier": "estimator",
    "RuleSet": "rules.ruleset",
    "RulelensError": "errors",
    "Scaling": "models.scaling",
    "Scores": "rules.scores",
    "TruncationWarning": "errors",
    "TrainedModel": "training.model",
    "mend": "audit.repairing",
    "repair": "audit.repairing",
    "describe": "api",
    "discretise": "api",
    "extract": "api",
    "layers": "api",
    "load": "api",
    "load_model": "extraction.opening",
    "read": "data.reading",
    "train": "training.trainer",
}
__all__ = [
    "Belief", "Case", "Condition", "Counterfactual", "Dataset", "Explanation",
    "PreprocessingWarning", "Reason", "Rule", "RuleClassifier", "RuleSet", "RulelensError",
    "Scaling", "Scores", "TrainedModel", "TruncationWarning", "describe", "discretise", "extract",
    "layers", "load", "load_model", "mend", "read", "repair", "train",
]  # fmt: skip
if find_spec("torch") is None:  # Or `import *` and `help` would fail in a plain install.
    __all__ = [name for name in __all__ if not _HOMES[name].startswith("training")]


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with naming_extras():
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
