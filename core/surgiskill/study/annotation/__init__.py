"""Boxes and ranges that people mark, and the batches that share the work out."""
