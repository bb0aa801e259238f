"""Names for image concepts, suggested by a vision-language model."""
