"""Fixed, nameable measurements of an image. They need no model, and only numpy and scipy."""

from rulelens.features.descriptors.catalogue import Descriptor
from rulelens.features.descriptors.frame import Frame
from rulelens.features.descriptors.space import Descriptors

__all__ = ["Descriptor", "Descriptors", "Frame"]
