"""Commands that set up a Dask cluster, and give it to a study."""

import typer

cluster = typer.Typer(help="Analyse on several machines.", no_args_is_help=True)
