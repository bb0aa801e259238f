"""How samples reach the rules: the kind of data, the model's wiring, and the kind of feature."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from rulelens.storage.concepts import ImageConcepts
from rulelens.storage.documents import Schema
from rulelens.storage.grids import Axes, Measures
from rulelens.storage.targets import Bands, OneLabel
from rulelens.storage.text_concepts import TextConcepts

Value = bool | int | float | str
Range = tuple[float, float]


class Scale(Schema):
    sizes: Range
    levels: tuple[()] | tuple[Range, Range, Range] = ()
    odd: float = 0.0


class Profile(Schema):
    rows: int
    gaps: float
    shares: tuple[float, ...] = ()
    zeros: float = 0.0
    commonest: float = 0.0
    quantiles: tuple[float, float, float, float, float] | None = None
    below: tuple[tuple[float, float], ...] = ()


class Column(Schema):
    name: str
    kind: Literal["number", "whole", "boolean", "category", "date", "duration"]
    values: tuple[Value, ...] = ()
    low: float = 0.0
    high: float = 1.0
    dtype: str = ""
    levels: tuple[Value | None, ...] = ()
    ordered: bool = False
    opaque: bool = False
    hashed: bool = False
    zone: str = ""
    form: str = ""
    blank: str | None = None
    gap: Literal["nan", "None", "<NA>", "NaT"] = "nan"
    profile: Profile | None = None
    word: str = ""
    source: int = 0


class Columns(Schema):
    columns: tuple[Column, ...]
    as_array: bool = False
    numbered: bool = False
    sparse: Literal["matrix", "array"] | None = None


class Geometry(Schema):
    height: int
    width: int
    channels: int = 1
    channels_last: bool = False


class Processing(Schema):
    settings: str = ""
    grey: bool = False
    prepared: bool = False


class Vocabulary(Schema):
    vocabulary: tuple[str, ...]
    padding: int | None
    unknown: int | None
    own_tokenizer: bool = False
    pad_left: bool = False
    marks: tuple[int, ...] = ()
    opening: int = 0
    closing: int = 0
    cut_left: bool = False


class Array(Schema):
    kind: Literal["array"]
    scale: Scale | None = None
    profiled: dict[int, Column] = Field(default_factory=dict)


class Image(Schema):
    kind: Literal["image"]
    geometry: Geometry
    processing: Processing | None = None
    scale: Scale | None = None


class Grid(Schema):
    kind: Literal["series", "volume"]
    axes: Axes
    order: tuple[int | None, ...] = ()
    scale: Scale | None = None


class Text(Schema):
    kind: Literal["text"]
    words: Vocabulary
    blank: float = 0.1


class Table(Schema):
    kind: Literal["table"]
    columns: Columns


class Counted(Schema):
    """The kinds of feature that are told by their number alone."""

    kind: Literal["units", "patterns", "phrases", "values", "columns", "placed", "readings"]
    size: int


class Normalisation(Schema):
    mixes: tuple[tuple[float, ...], ...] = ()
    centred: Literal["", "image", "channel"] = ""
    scaled: Literal["", "image", "channel"] = ""


class Pixels(Schema):
    kind: Literal["pixels"]
    block: int
    normalisation: Normalisation | None = None


class Descriptors(Schema):
    kind: Literal["descriptors"]
    black: tuple[float, ...]
    white: tuple[float, ...]
    keys: tuple[str, ...]


class PhraseList(Schema):
    source: int
    threshold: float
    phrases: tuple[tuple[int, ...], ...]
    counts: tuple[int, ...]


class PhraseLists(Schema):
    kind: Literal["phrase lists"]
    lists: tuple[PhraseList, ...]


class Scaling(Schema):
    scale: float | None = None
    mean: tuple[float, ...] = (0.0,)
    std: tuple[float, ...] = (1.0,)


class Wiring(Schema):
    input_shape: tuple[int, ...]
    feature_shape: tuple[int, ...]
    cut: str = "input"
    scaling: Scaling | None = None
    output: str = ""
    gives: Literal["scores", "probabilities"] = "scores"
    threshold: float | None = None
    n_labels: int = 0
    behind: str | None = None
    read_as: Literal["", "logits", "logit", "probability"] = ""
    target: OneLabel | Bands | None = Field(None, discriminator="kind")


class TokenTypes(Schema):
    usual: int = 0
    special: tuple[tuple[int, int], ...] = ()
    separator: int | None = None


class Feed(Schema):
    padding: int | None
    left: bool
    least: int
    longest: int
    step: int | None = None
    margins: tuple[int, int] = (0, 0)
    invented: bool = False
    types: TokenTypes | None = None
    positions: bool = False


class Tokens(Schema):
    words: Vocabulary
    feed: Feed | None
    least: int


class Strings(Schema):
    kind: Literal["strings"]
    tokens: Tokens | None = None
    blank: float = 0.0
    made_up: tuple[str, ...] = ()
    max_calls: int | None = None


class Word(Schema):
    phrase: str
    first: bool = False
    reach: int = Field(0, ge=0)


class Words(Schema):
    kind: Literal["words"]
    words: tuple[Word, ...]


OneKind = Array | Image | Grid | Text | Strings | Table
OneSpace = Counted | Pixels | Descriptors | ImageConcepts | Measures | PhraseLists | Words


class Input(Schema):
    name: str
    place: int
    modality: OneKind = Field(discriminator="kind")
    wiring: Wiring
    dtype: str = Field(pattern=r"^(bool|u?int(8|16|32|64)|float(16|32|64))$")
    flat: bool = False
    texts: Literal["", "list", "array", "series"] = ""


class Convention(Schema):
    named: bool = False
    whole: bool = False
    floats: bool = False


class Several(Schema):
    kind: Literal["several"]
    inputs: tuple[Input, ...]
    convention: Convention = Convention()


class Joined(Schema):
    kind: Literal["joined"]
    spaces: tuple[Annotated[OneSpace, Field(discriminator="kind")], ...]


class Extractor(Schema):
    modality: OneKind | Several = Field(discriminator="kind")
    wiring: Wiring
    space: OneSpace | Joined | TextConcepts = Field(discriminator="kind")
    own_labels: tuple[str, ...] = ()
    feed: Feed | None = None

    @model_validator(mode="after")
    def _fits_its_shape(self) -> Self:
        size = math.prod(self.wiring.input_shape)
        match self.modality:
            case Image(geometry=own):
                fits = own.height * own.width * own.channels == size
            case Grid(axes=axes):
                fits = math.prod(axes.shape) == size
            case Table(columns=table):
                plain = sum(not column.word for column in table.columns)
                fits = len(table.columns) == size
                fits &= all(c.word and 0 <= c.source < plain for c in table.columns[plain:])
            case Several(inputs=inputs):
                fits = sum(math.prod(own.wiring.input_shape) for own in inputs) == size
            case other:
                fits = all(0 <= at < size for at in getattr(other, "profiled", ()))
        if isinstance(self.space, Counted):
            on_input = self.space.kind in ("values", "columns", "readings")
            fits &= self.space.size == (size if on_input else math.prod(self.wiring.feature_shape))
        if not fits:
            raise ValueError("the description of the input does not fit its shape")
        return self
