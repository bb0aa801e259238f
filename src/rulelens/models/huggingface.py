"""Models from transformers, and the tokenizers and image processors that go with them."""

import re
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
# "owner/name"; or one of the hub's early names without an owner, such as "roberta-large-mnli".
HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*|\w+(-\w+)+", re.ASCII)
# A repository often holds its weights in several formats, and only one is needed.
HUB_FILES = ("*.json", "*.txt", "*.model", "*.codes", "model*.safetensors")


def is_hub_name(source: object) -> bool:
    """Whether it may be one. What starts in a folder that is here is a path, if a mistyped one."""
    named = isinstance(source, str) and HUB_NAME.fullmatch(source)
    return bool(named) and not Path(str(source).partition("/")[0]).exists()


@naming_extras()
def downloaded(name: str, trust: bool) -> Path:
    """The model's folder in the cache of the Hugging Face hub. Code and pickles need `trust`."""
    import transformers  # noqa: F401 (its extra brings huggingface_hub)
    from huggingface_hub import snapshot_download

    def fetched(*patterns: str) -> Path:
        return Path(snapshot_download(name, allow_patterns=[*patterns], ignore_patterns="*/*"))

    fault = f"{name} is no file or folder here, and the Hugging Face hub does not give it"
    with reported_as(ModelError, fault, "Check the name. A private model needs `hf auth login`."):
        folder = fetched(*HUB_FILES, *["*.py"] * trust)
        pickled = trust and not any(folder.glob("*.safetensors"))
        return fetched("pytorch_model*.bin") if pickled else folder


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


def own_tokenizer(model: Any) -> Any:
    """The tokenizer that lies where a model of texts came from, unless they no longer match."""
    if not is_pretrained(model) or takes_pixels(model) or not (source := model.name_or_path):
        return None
    from huggingface_hub import try_to_load_from_cache
    from transformers import AutoConfig, AutoTokenizer

    options = {"trust_remote_code": False}
    with suppress(OSError, ValueError, ImportError):
        # The name of a folder that has gone must not be looked up on the hub.
        here = _holds(Path(source), TOKENIZER_FILES)
        if not (here or isinstance(try_to_load_from_cache(source, "config.json"), str)):
            return None
        saved = AutoConfig.from_pretrained(source, **options).get_text_config().vocab_size
        tokenizer = AutoTokenizer.from_pretrained(source, **options)
        # Embeddings that were resized belong to a tokenizer with added tokens.
        if saved == model.config.get_text_config().vocab_size and 2 * len(tokenizer) > saved:
            return tokenizer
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
