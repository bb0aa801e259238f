"""Image files, and where the values of an image lie."""
