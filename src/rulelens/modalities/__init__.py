"""All that depends on the kind of data. `dispatch` chooses one, and nothing else asks."""
