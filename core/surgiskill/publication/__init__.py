"""The export for a paper, and getting its numbers again from its own tables."""
