"""Commands for authors of plugins."""

import typer

app = typer.Typer()
