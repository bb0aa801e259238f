"""What a feature is to a person: a column, a region of an image, a set of phrases."""
