"""Rules on thousands of rare features that a sample has or lacks, such as words."""
