"""Fixed, nameable measurements of an image. They need no model, and only numpy and scipy."""
