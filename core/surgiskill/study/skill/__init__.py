"""Fitting a study's models, and the scores, gestures and highlights that they give."""
