"""Backing up, restoring and checking a study."""
