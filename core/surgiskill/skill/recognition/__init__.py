"""Recognise gestures in a signal. Only `network` and `training` need torch."""
