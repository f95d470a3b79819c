"""Manifests, tables and annotations, into and out of a study."""
