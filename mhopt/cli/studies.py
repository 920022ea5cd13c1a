"""Commands for studies."""

import typer

app = typer.Typer()
