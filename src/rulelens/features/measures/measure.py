"""One descriptor of a signal or a volume, and a test of it in words."""

from dataclasses import dataclass

from rulelens.features.measures.axes import Axes
from rulelens.rules.feature import Part
from rulelens.rules.wording import number

# A bound that this share of the samples pass only rules out the other extreme.
MOST = 0.75


@dataclass(frozen=True)
class Statistic:
    name: str
    above: str
    """What follows the channel when the value reaches the threshold `{t}` in the part `{at}`."""
    below: str
    details: int = 0
    channels: int = 1


def _compared(name: str, words: str, more: str, less: str, **counts: int) -> Statistic:
    return Statistic(name, words.replace("{}", more), words.replace("{}", less), **counts)


def _either(name: str, words: str, **counts: int) -> Statistic:
    return Statistic(name, words, words, **counts)


SMOOTHED = ", smoothed over {width},"
STATISTICS = {
    "level": _compared("mean", " averages {} {t}{at}", "above", "below"),
    "peak": Statistic("peak", " peaks above {t}{at}", " stays below {t}{at}"),
    "trough": Statistic("lowest", " stays above {t}{at}", " dips below {t}{at}"),
    "smooth peak": _compared(
        "peak of {width} means", SMOOTHED + " {} {t}{at}", "peaks above", "stays below", details=1
    ),
    "smooth trough": _compared(
        "lowest of {width} means", SMOOTHED + " {} {t}{at}", "stays above", "dips below", details=1
    ),
    "spread": _either("SD", " {varies}{at}"),
    "roughness": _either("mean step", " is {rough}{at}"),
    "share": _compared(
        "% above {detail}", " is above {detail} for {} {t}% of {whole}{at}", "over", "under",
        details=1,
    ),
    "rise": Statistic(
        "largest rise", " jumps up by over {t} in one step{at}", " makes no upward jump of {t}{at}"
    ),
    "fall": Statistic(
        "largest fall", " drops by over {t} in one step{at}", " makes no sudden drop of {t}{at}"
    ),
    "trend": _either("trend", " {trend}{at}"),
    "power": _either("RMS at {band}", " is {strong} at {band}{at}", details=2),
    "peak time": _compared("time of peak", " is at its highest {} {time}", "after", "before"),
    "trough time": _compared("time of lowest", " is at its lowest {} {time}", "after", "before"),
    "excess": _either("mean less that of {other}", " {gap}{at}", channels=2),
    "index": _compared(
        "normalised difference with {other}", " and {other} have a normalised difference {} {t}",
        "above", "below", channels=2,
    ),
    "correlation": _compared(
        "correlation with {other}", " has a correlation {} {t} with {other}", "above", "below",
        channels=2,
    ),
}  # fmt: skip
"""Rule files name these by their keys, so what a key measures must never change: add another."""


@dataclass(frozen=True)
class Measure:
    statistic: str
    part: Part
    details: tuple[float, ...] = ()
    """The ends of a band of frequencies, the steps that are smoothed over, or a level."""

    def __post_init__(self) -> None:
        known = STATISTICS.get(self.statistic)
        if not known:
            raise ValueError(f"{self.statistic!r:.40} is no descriptor of this version of rulelens")
        if (len(self.details), len(self.part.channels)) != (known.details, known.channels):
            raise ValueError("a descriptor lacks its channel or its details")

    @property
    def channel(self) -> int:
        return self.part.channels[0]

    @property
    def sign(self) -> int:
        """1 if it is about a sample's highest values, -1 if about its lowest, and else 0."""
        return ("peak" in self.statistic) - ("trough" in self.statistic)

    def name(self, axes: Axes) -> str:
        """
        >>> axes = Axes(("time",), (500,), ("lead II",), 250)
        >>> Measure("peak", Part((0,), ((150, 225),))).name(axes)
        'lead II: peak, 0.6-0.9 s'
        """
        own = STATISTICS[self.statistic].name.format(**self._terms(axes))
        channel = f"{axes.channel(self.channel)}: " * bool(axes.names or axes.channels > 1)
        return channel + ", ".join([own, *axes.ranges(self.part.spans)])

    def words(self, axes: Axes, above: bool, threshold: float, share: float) -> str:
        """The test `value >= threshold`, or `value < threshold`, which `share` of the samples pass.

        >>> axes, whole = Axes(("time",), (500,), ("lead II",), 250), Part((0,), ((0, 500),))
        >>> Measure("peak", Part((0,), ((150, 225),))).words(axes, True, 1.2, 0.3)
        'lead II peaks above 1.2 between 0.6 and 0.9 s'
        >>> Measure("power", whole, (45, 55)).words(axes, True, 0.2, 0.3)
        'lead II is strong at 45-55 Hz'
        >>> Measure("trend", whole).words(axes, False, -2, 0.3)
        'lead II falls by over 2'
        """
        known, terms, text = STATISTICS[self.statistic], self._terms(axes), number(threshold)

        def degree(high: str, low: str, not_high: str = "", not_low: str = "") -> str:
            if share > MOST:
                return (not_low or f"not {low}") if above else (not_high or f"not {high}")
            return high if above else low

        def signed(up: str, down: str, no_up: str, no_down: str) -> str:
            size = number(abs(threshold))
            if not threshold or above == (threshold > 0):
                return (up if above else down) + f" by over {size}" * bool(threshold)
            return f"{no_down if above else no_up} by over {size}"

        other = terms["other"]
        sides = f"above {other}", f"below {other}"
        words = (known.above if above else known.below).format(
            **terms,
            t=text,
            at=axes.where(self.part.spans),
            time=f"{text} {axes.unit}" if axes.rate else f"step {text}",
            whole="the time" if axes.is_signal else f"its {_cells(axes)}",
            varies=degree("varies widely", "varies little", "does not vary widely", "is not flat"),
            rough=degree("jagged" if axes.is_signal else "grainy", "smooth"),
            strong=degree("strong", "weak"),
            trend=signed("climbs", "falls", "does not climb", "does not fall"),
            gap=signed(*(f"{verb} {side}" for verb in ("averages", "is not") for side in sides)),
        )
        return axes.channel(self.channel) + words

    def _terms(self, axes: Axes) -> dict[str, str]:
        first = self.details[0] if self.details else 0
        width = f"{first:g} {'steps' if axes.is_signal else _cells(axes)}"
        if axes.pace and axes.is_signal:
            width = f"{first / axes.pace:.2g} {axes.unit}"
        return {
            "other": axes.channel(self.part.channels[-1]),
            "detail": number(first),
            "band": f"{'-'.join(map(number, self.details))} {axes.hertz}",
            "width": width,
        }


def _cells(axes: Axes) -> str:
    return "voxels" if "slice" in axes.grid else "pixels"
