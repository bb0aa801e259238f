"""The steps from a model and its samples to scored rules. Start at `steps`."""
