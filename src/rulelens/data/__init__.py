"""Reading samples and labels, from memory and from files."""
