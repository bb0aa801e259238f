"""Signals: one value or several at each step of time."""

from contextlib import suppress
from dataclasses import dataclass

from rulelens.errors import ModelError
from rulelens.modalities.grids.modality import Grid
from rulelens.modalities.grids.roles import is_recurrent
from rulelens.modalities.series.showing import SeriesViewer
from rulelens.models.cuts import cut_network
from rulelens.models.network import Network


@dataclass(frozen=True)
class Series(Grid):
    def default_cut(self, network: Network) -> str | None:
        """The first dense layer behind all that work step by step, such as recurrent ones."""
        layers = network.layers()
        stepwise = [
            at
            for at, layer in enumerate(layers)
            if is_recurrent(layer) or (layer.role == "linear" and not layer.dense)
        ]
        if not stepwise or any(layer.role == "convolution" for layer in layers):
            return None
        for layer in layers[stepwise[0] + 1 :]:
            if layer.dense:
                with suppress(ModelError):
                    return cut_network(network, network.example, layer.name).wiring.cut
        return None

    @property
    def viewer(self) -> SeriesViewer:
        return SeriesViewer(self.axes)
