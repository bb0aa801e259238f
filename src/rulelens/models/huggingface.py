"""Models from transformers, and the tokenizers and image processors that go with them."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from rulelens.errors import ModelError, first_line
from rulelens.models.model_files import untrusted
from rulelens.runtime.extras import naming_extras
from rulelens.runtime.foreign import is_a, reported_as

TOKENIZER_FILES = ("tokenizer.json", "tokenizer_config.json", "vocab.txt", "vocab.json")
PROCESSOR_FILES = ("preprocessor_config.json", "processor_config.json")


def read_transformers(folder: Path, trust: bool) -> Any:
    """A classifier from `save_pretrained`, which knows the folder's tokenizer or processor."""
    if not (folder / "config.json").is_file():
        raise ModelError(f"{folder} is a folder without a transformers model. Name a model file.")
    if not trust and not any(folder.glob("*.safetensors")):
        raise untrusted(folder, "has pickled weights or none", "ask for model.safetensors")
    import transformers as library

    with _opening(folder, "image or text classifier", trust) as safely:
        config = library.AutoConfig.from_pretrained(folder.resolve(), **safely)
        kinds = " ".join([*(config.architectures or ()), *getattr(config, "auto_map", ())])
        of_images = "ImageClassification" in kinds or (
            "SequenceClassification" not in kinds
            and type(config) in library.MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING
        )
        auto = f"AutoModelFor{'Image' if of_images else 'Sequence'}Classification"
        model, report = getattr(library, auto).from_pretrained(
            folder.resolve(),
            use_safetensors=None if trust else True,
            output_loading_info=True,
            **safely,
        )
    if missing := sorted(report["missing_keys"]):
        raise ModelError(
            f"{folder} has no weights for {missing[0]!r}, which would be random. "
            "Use a model that was trained to classify whole images or texts."
        )
    # A head for single tokens has the same weights' names as one for whole texts.
    if "ForTokenClassification" in kinds:
        raise ModelError(f"{folder} labels each token. Use a model that classifies whole texts.")
    model.rulelens_defaults = {}
    if of_images and _holds(folder, PROCESSOR_FILES):
        model.rulelens_defaults["processor"] = read_processor(folder, trust)
    elif not of_images and _holds(folder, TOKENIZER_FILES):
        model.rulelens_defaults["tokenizer"] = _auto(folder, "AutoTokenizer", "tokenizer", trust)
    return model


@naming_extras()
def read_tokenizer(path: Path, trust: bool = False) -> Any:
    """From a folder of `save_pretrained`, or from a tokenizer.json, which holds no code."""
    if path.is_dir() and _holds(path, ("tokenizer_config.json",)):
        return _auto(path, "AutoTokenizer", "tokenizer", trust)
    file = path / "tokenizer.json" if path.is_dir() else path
    import transformers  # noqa: F401 (its extra brings tokenizers)
    from tokenizers import Tokenizer

    with reported_as(ModelError, f"{file} cannot be read as a tokenizer"):
        return Tokenizer.from_file(str(file))


@naming_extras()
def read_processor(path: Path, trust: bool = False) -> Any:
    """From a folder of `save_pretrained`, or from its preprocessor_config.json."""
    if not path.exists():
        raise ModelError(f"The image processor {path} does not exist.")
    return _auto(path, "AutoImageProcessor", "image processor", trust)


def files_of(model: Any) -> dict[str, bytes]:
    """What `save_pretrained` writes for the model, and for its tokenizer or processor."""
    with tempfile.TemporaryDirectory() as folder:
        for part in (model, *getattr(model, "rulelens_defaults", {}).values()):
            part.save_pretrained(folder)
        return {file.name: file.read_bytes() for file in Path(folder).iterdir() if file.is_file()}


def is_pretrained(model: Any) -> bool:
    return is_a(model, "transformers.modeling_utils", "PreTrainedModel")


def takes_pixels(model: Any) -> bool:
    return is_pretrained(model) and model.main_input_name == "pixel_values"


def own_processor(model: Any) -> Any:
    """The image processor that lies where the model came from, if that is on this computer."""
    if known := getattr(model, "rulelens_defaults", {}).get("processor"):
        return known
    if takes_pixels(model) and model.name_or_path:
        from transformers import AutoImageProcessor

        with suppress(OSError, ValueError, ImportError):
            return AutoImageProcessor.from_pretrained(
                model.name_or_path, local_files_only=True, trust_remote_code=False
            )
    return None


def most_tokens(model: Any) -> int | None:
    """How many tokens the configuration allows, of the model or of the one that it wraps."""
    parts = model.modules() if hasattr(model, "named_modules") else ()
    if (model := next(filter(is_pretrained, parts), None)) is None:
        return None
    config = model.config.get_text_config()
    if (most := getattr(config, "max_position_embeddings", None) or 0) < 1:
        return None
    # RoBERTa and its kin count their positions from after the padding id.
    table = getattr(getattr(model.base_model, "embeddings", None), "position_embeddings", None)
    skipped = getattr(table, "padding_idx", None)
    return most if skipped is None else most - skipped - 1


def with_head_last(model: Any) -> Any:
    """The model in a form that can be cut before its head. It shares the model's weights."""
    if not is_pretrained(model) or not type(model).__name__.endswith("ForSequenceClassification"):
        return model
    if {name for name, _ in model.named_children()} != {model.base_model_prefix, "score"}:
        return model
    from rulelens.models.torch.last_token import LastToken

    return LastToken(model)


def _auto(path: Path, kind: str, what: str, trust: bool) -> Any:
    import transformers

    with _opening(path, what, trust) as safely:
        return getattr(transformers, kind).from_pretrained(path.resolve(), **safely)


def _holds(folder: Path, names: tuple[str, ...]) -> bool:
    return any((folder / name).is_file() for name in names)


@contextmanager
def _opening(path: Path, what: str, trust: bool) -> Iterator[dict[str, bool]]:
    """Gives the keywords under which transformers downloads nothing, and runs no untrusted code."""
    try:
        yield {"local_files_only": True, "trust_remote_code": trust}
    except ModelError:
        raise
    except (ValueError, OSError, ImportError) as error:
        if not trust and "trust_remote_code" in str(error):
            raise untrusted(path, "brings its own code", "ask for an ONNX export") from error
        raise ModelError(f"{path} holds no {what} that loads: {first_line(error)}") from error
