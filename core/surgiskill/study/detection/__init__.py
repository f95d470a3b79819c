"""A study's own detector: what it learns from, its training and its versions."""
