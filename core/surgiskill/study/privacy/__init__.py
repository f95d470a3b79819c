"""Masks, pseudonyms, deletion, and reading the audit log."""
