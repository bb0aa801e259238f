"""Protected columns: their groups, what stands in for them, and who is treated differently."""
