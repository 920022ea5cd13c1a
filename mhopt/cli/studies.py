"""Commands for studies."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from mhopt import study

app = typer.Typer()


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, show_default=False)


Targets = Annotated[list[str] | None, _option("COLUMN", "What to predict. May be repeated.")]
Inputs = Annotated[str | None, _option("A,B,C", "The columns to predict from.")]
Test = Annotated[Path | None, _option("TABLE", "An external table to score.")]
Group = Annotated[str | None, _option("COLUMN", "Hold out whole groups, such as sites.")]
Time = Annotated[str | None, _option("COLUMN", "Test on rows later than those trained on.")]
Classify = Annotated[bool, typer.Option("--classify", help="Read a numeric target as classes.")]
Optimizer = Annotated[str | None, _option("NAME", "Replaces every optimizer: pso:population=40.")]
Budget = Annotated[int | None, _option("N", "Evaluations for each searched model.")]
Seed = Annotated[int | None, _option("N", "By default the recipe's, which is usually 0.")]
Backend = Annotated[str | None, _option("NAME", "serial, processes (the default) or ray.")]
Quick = Annotated[bool, typer.Option("--quick", help="Small budgets and few splits.")]
Out = Annotated[Path | None, _option("DIR", "The folder to write; by default under results/.")]
Missing = Annotated[list[str] | None, _option("CODE", "Means missing; 'none' if no number does.")]
Decimal = Annotated[str | None, _option("point|comma", "The decimal mark.")]
Dates = Annotated[str | None, _option("day-first|month-first", "How dates are written.")]
Sheet = Annotated[str | None, _option("NAME", "The sheet of a workbook.")]
HeaderLine = Annotated[int | None, _option("N", "The line that names the columns.")]
Separator = Annotated[str | None, _option("CHAR", "What stands between cells.")]
Encoding = Annotated[str | None, _option("NAME", "The file's encoding, such as cp1252.")]


@app.command()
def run(
    context: typer.Context,
    recipe: Annotated[str, typer.Argument(help="A recipe's name, or a TOML file.")],
    data: Annotated[Path | None, _option("TABLE", "Your table, in place of the recipe's.")] = None,
    protocol: Annotated[str | None, _option("published|nested", "Run only this one.")] = None,
    target: Targets = None,
    inputs: Inputs = None,
    test: Test = None,
    group: Group = None,
    time: Time = None,
    classify: Classify = False,
    optimizer: Optimizer = None,
    budget: Budget = None,
    seed: Seed = None,
    backend: Backend = None,
    quick: Quick = False,
    out: Out = None,
    missing: Missing = None,
    decimal: Decimal = None,
    dates: Dates = None,
    sheet: Sheet = None,
    header_line: HeaderLine = None,
    separator: Separator = None,
    encoding: Encoding = None,
) -> None:
    """Run a paper's study, and write a report. The same command resumes an interrupted run."""
    _conduct(study.run, context.params)


@app.command()
def fit(
    context: typer.Context,
    data: Annotated[Path, typer.Argument(metavar="TABLE", help="CSV, TSV, Excel or Parquet.")],
    target: Annotated[list[str], _option("COLUMN", "What to predict. May be repeated.")],
    model: Annotated[list[str] | None, _option("NAME", "Try only this. May be repeated.")] = None,
    select_inputs: Annotated[
        bool, typer.Option("--select-inputs", help="Search which inputs are worth measuring.")
    ] = False,
    inputs: Inputs = None,
    test: Test = None,
    group: Group = None,
    time: Time = None,
    classify: Classify = False,
    optimizer: Optimizer = None,
    budget: Budget = None,
    seed: Seed = None,
    backend: Backend = None,
    quick: Quick = False,
    out: Out = None,
    missing: Missing = None,
    decimal: Decimal = None,
    dates: Dates = None,
    sheet: Sheet = None,
    header_line: HeaderLine = None,
    separator: Separator = None,
    encoding: Encoding = None,
) -> None:
    """Compare models on your table, write a report, and save the best."""
    _conduct(study.fit, context.params)


@app.command()
def predict(
    context: typer.Context,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Written by fit or run.")],
    table: Annotated[Path, typer.Argument(help="New samples.")],
    missing: Missing = None,
    decimal: Decimal = None,
    dates: Dates = None,
    sheet: Sheet = None,
    header_line: HeaderLine = None,
    separator: Separator = None,
    encoding: Encoding = None,
) -> None:
    """Print predictions with 90% intervals, as CSV."""
    from mhopt.study.text import write_csv

    reading = {name: value for name, value in context.params.items() if name != "folder"}
    predictions = study.load(folder).predict(**reading)
    for note in predictions.attrs["notes"]:
        typer.echo(note, err=True)
    write_csv(predictions, sys.stdout)


@app.command("recipe")
def print_recipe(name: Annotated[str, typer.Argument(help="As shown by mhopt list.")]) -> None:
    """Print a recipe, to copy and edit."""
    from mhopt.study.locations import recipe_path

    typer.echo(recipe_path(name).read_bytes(), nl=False)


def _conduct(job: Any, options: dict[str, Any]) -> None:
    import csv

    from mhopt.cli.scores import print_run

    # As a line of CSV, so that a name in quotes may hold a comma.
    names = next(csv.reader([options["inputs"] or ""], skipinitialspace=True))
    print_run(job(**options | {"inputs": [name.strip() for name in names if name.strip()]}))
