"""The functions that a user starts from."""

from collections.abc import Mapping, Sequence
from typing import Any

from rulelens.data.dataset import header_of
from rulelens.explanation import Explanation
from rulelens.extraction.loading import reattached
from rulelens.extraction.opening import open_model
from rulelens.extraction.request import AUTO, Auto, Request
from rulelens.extraction.saving import read_record
from rulelens.modalities.asking import Features
from rulelens.modalities.setup import Setup
from rulelens.models.cuts import Cut, list_cuts
from rulelens.models.scaling import Scaling
from rulelens.models.staircase import Discretised
from rulelens.models.strings import answers_guarded
from rulelens.models.targets import Choice
from rulelens.options import MOST_STAIRS, Method, Options, whole
from rulelens.runtime.deadline import step, time_limit, unavoidable
from rulelens.runtime.files import FilePath
from rulelens.runtime.progress import showing_progress
from rulelens.runtime.workers import Workers


def describe(model: Any, inputs: Any, **options: Any) -> Explanation:
    """One page in plain terms on what `model` does with samples like `inputs`.

    It takes the options of `extract`, but `features`, `method` and `size` are "auto" by default.
    The size is then at most 40 for two classes, and 15 a class for more; word lists may be longer.
    """
    defaults: dict[str, Any] = dict.fromkeys(("features", "method", "size"), AUTO)
    given = {name: value for name, value in options.items() if value is not None}
    return extract(model, inputs, **defaults | given)


def extract(
    model: Any,
    inputs: Any,
    *,
    labels: Any = None,
    cut: str | None = None,
    output: Choice | None = None,
    bands: int | Sequence[float] | None = None,
    features: Features | Auto = "units",
    method: Method | Auto = "compact",
    size: int | Auto | None = None,
    concepts: Mapping[str, Any] | None = None,
    max_rules: int | None = None,
    max_conditions: int | None = None,
    stairs: int | None = None,
    thorough: bool = False,
    max_seconds: float | None = None,
    class_names: Sequence[str] | None = None,
    feature_names: Sequence[str] | None = None,
    vocabulary: Any = None,
    tokenizer: Any = None,
    text_length: int | None = None,
    pad_left: bool | None = None,
    scaling: Scaling | None = None,
    image_shape: Sequence[int] | None = None,
    processor: Any = None,
    axes: str | Sequence[str] | None = None,
    channel_names: Sequence[str] | None = None,
    sampling_rate: float | None = None,
    transformer: Any = None,
    threshold: float | None = None,
    max_calls: int | None = None,
    cache: FilePath | None = None,
    anyway: bool = False,
    seed: int = 0,
    device: str | None = None,
    n_jobs: int | None = None,
    client: Any = None,
    progress: bool | None = None,
) -> Explanation:
    """Rules that describe what `model` does on samples like `inputs`. The model is not changed.

    Args:
        model: A PyTorch, ONNX or Keras network, its path, or anything else that predicts.
        inputs: Usually the training set: an array, a DataFrame, a list of texts, or a path.
            For a model with several inputs, a tuple or a dict with one of those for each.
        labels: True labels. They add accuracy figures and never steer the search.
        cut: The head's first layer, or "input". By default, where the convolutions end.
        output: Which of several outputs, or which label of a multi-label model, to explain: a
            name or an index. For a label of one of several outputs, give "output:label".
        bands: For a regression or a score: the edges of the bands that stand for classes, or
            their number. `class_names` name them, and `labels` may be true values.
        features: What rules test: "units", the values at the cut or a table's columns;
            "descriptors", which are fixed measurements; "concepts" that the network has learned;
            or "words". "auto" takes the plainest, unless there is a `cut`.
        method: "compact" for few, wide rules; "points" for short lines that add up; "auto" for
            the better of those two; "dimlp" for rules exact on the training set.
        size: A hard limit on all conditions together. "auto" stops where more hardly pay.
        concepts: Your own concepts by name, each as example samples, a function from a batch to
            a number for each sample, a column of annotations, or a list of phrases.
        max_rules: A hard limit. By default, rules are added while they pay on held-back samples.
        max_conditions: A hard limit on each rule; 10 by default.
        stairs: The number of candidate thresholds on each feature, for "dimlp".
        thorough: Search for minutes instead of seconds, on many more synthetic samples.
        max_seconds: A limit on the whole call, beyond reading the samples and one pass of the
            model. The best rules so far come back, and `cut_short` says what was left undone.
        class_names: In the order of the model's outputs.
        feature_names: One for each feature at the cut.
        vocabulary: For text: the tokens in the order of their ids, or a map from token to id.
        tokenizer: Turns a raw text into ids or tokens. By default, texts are split into words.
        text_length: Raw texts are padded or cut to so many tokens; by default, the longest's.
        pad_left: Pad raw texts in front. By default, as the given ids or the tokenizer do.
        scaling: Arithmetic between `inputs` and the model. Rules keep the units of `inputs`.
        image_shape: For image files: (height, width), with the channels first or last.
        processor: For images: the model's image processor, or its folder, if it brings none.
        axes: For signals and volumes: what each axis of a sample stands for, as in "time,channel"
            or "slice,row,column". By default, what the model's layers and the shape suggest.
        channel_names: What conditions call the channels of a signal or a volume, or the bands.
        sampling_rate: The steps in a second, so that conditions speak of seconds and hertz.
        transformer: For a table: what encodes it for the model. Rules speak of the table itself.
        threshold: The probability from which a model of two classes chooses the second, or
            from which a label is present.
        max_calls: For words: the most texts to ask the model about; 8 for each given by default.
        cache: For a model on strings: a file that keeps its answers, also for later runs.
        anyway: Go on, with a warning, where the samples or their labels look broken.
        seed: The same seed gives the same rules, unless `max_seconds` cuts the search short.
        device: Where the model runs. By default, on a GPU if there is one.
        n_jobs: Threads for the search; all cores by default. The rules do not depend on it.
        client: A Dask client. Its workers run the model and the search.
        progress: Show progress bars. By default, on a terminal and in a notebook.
    """
    from rulelens.extraction.steps import extract_rules  # `load` needs no numba.

    options = Options(
        "compact" if method == "auto" else method, max_rules, max_conditions, stairs, thorough,
        seed, max_seconds, None if size == "auto" else size,
    )  # fmt: skip
    sized = size is not None
    request = Request(options, features, cut, feature_names, method == AUTO, sized, concepts)
    workers = Workers(n_jobs, client)
    setup = Setup(
        device, scaling, image_shape, vocabulary, tokenizer, text_length, transformer, threshold,
        class_names, feature_names, pad_left, output, processor=processor, bands=bands,
        label_names=header_of(inputs, labels), max_calls=max_calls, cache=cache,
        axes=axes, channel_names=channel_names, sampling_rate=sampling_rate,
    )  # fmt: skip
    with showing_progress(progress), time_limit(options.max_seconds):
        with step("features"), unavoidable():
            connection = open_model(model, inputs, setup)
        with answers_guarded(connection.extractor.network.backend):
            record, kept = extract_rules(connection, request, workers, labels, anyway)
    return Explanation(record, kept.extractor, kept)


def load(
    path: FilePath,
    model: Any = None,
    *,
    tokenizer: Any = None,
    processor: Any = None,
    transformer: Any = None,
    cache: FilePath | None = None,
    device: str | None = None,
) -> Explanation:
    """Open a rule file. Without the model, the rules still run, on features or on the input.

    A rule file holds no code, so a `tokenizer` or `transformer` that `extract` had is passed again,
    and so is a `processor` that is not from transformers. A model's folder brings its own.
    """
    record = read_record(path)
    setup = Setup(
        device, tokenizer=tokenizer, processor=processor, transformer=transformer, cache=cache
    )
    return Explanation(record, reattached(record, model, setup, f"The rules in {path}"))


def layers(model: Any, inputs: Any, **setup: Any) -> list[Cut]:
    """Every layer of the model, and whether it can be the `cut`. A few samples are enough.

    The keywords are those of `extract` that say how samples reach the model, such as `device`.
    """
    connection = open_model(model, inputs, Setup(**setup))
    return list_cuts(connection.extractor.network, connection.trial)


def discretise(
    model: Any,
    inputs: Any,
    *,
    cut: str | None = None,
    stairs: int = 50,
    low: float = -5.0,
    high: float = 5.0,
    device: str | None = None,
) -> Discretised:
    """The papers' network with a staircase at the cut: VDIMLP, or DICON if that is the input.

    The image paper's range is the default; the text paper's is -1 to 1. A few samples are enough.
    """
    stairs = whole("stairs", stairs, 2, MOST_STAIRS)
    network = open_model(model, inputs, Setup(device)).network_cut_at(cut)
    return Discretised(network, stairs, low, high)
