"""The layers of a model, in the terminal."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from rich.console import RenderableType
from rich.text import Text

from rulelens.models.cuts import Cut
from rulelens.report.terminal import Printable, table


@dataclass(frozen=True)
class CutList(Printable):
    cuts: Sequence[Cut]

    def as_dict(self) -> list[dict[str, Any]]:
        return [
            {**asdict(cut), "works": cut.works, "features": cut.n_features} for cut in self.cuts
        ]

    def __rich_console__(self, *_: Any) -> Iterator[RenderableType]:
        rows = [
            (
                cut.name,
                cut.kind,
                _verdict(cut),
                " x ".join(map(str, cut.shape or ())),
                f"{cut.n_features:,}" if cut.shape else "",
            )
            for cut in self.cuts
        ]
        yield table(("cut", "layer", "works", "takes", "features"), rows, left=3)


def _verdict(cut: Cut) -> Text:
    if cut.default:
        return Text("yes, the default", "bold green")
    return Text("yes", "green") if cut.works else Text(f"no: {cut.problem}", "dim")
