"""Analyse many recordings at once: on this computer's cores, or on a Dask cluster."""
