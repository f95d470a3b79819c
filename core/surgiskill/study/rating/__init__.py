"""Rubrics, rounds, answers and the ratings that come of them."""
