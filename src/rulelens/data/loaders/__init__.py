"""PyTorch loaders and data sets as samples."""
