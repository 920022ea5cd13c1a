"""`run` and `fit`: from a recipe and its options to a finished folder."""

import itertools
import logging
import os
from collections.abc import Sequence
from inspect import signature
from pathlib import Path
from typing import Any

import attrs
import joblib
import numpy as np
import pandas as pd

from mhopt.core import registry
from mhopt.core.errors import summarize, unknown
from mhopt.core.evaluation.scheduler import Scheduler
from mhopt.study.experiment.explaining import missing_library
from mhopt.study.experiment.preparation import prepare
from mhopt.study.experiment.runner import StudyRunner
from mhopt.study.export.run_folder import write_run
from mhopt.study.recipes.files import as_fields, read_recipe
from mhopt.study.recipes.options import StudyOptions, as_list
from mhopt.study.recipes.schema import ModelSpec, Nested, Recipe
from mhopt.study.recipes.tables import read_source
from mhopt.study.results.files import file_stem
from mhopt.study.results.folder import JobQueue, RunFolder, digest, library_versions
from mhopt.study.results.saved_run import SavedRun, load
from mhopt.study.tables import DataTable, TableFormat, read_table
from mhopt.study.text import listed, model_names

_log = logging.getLogger(__name__)

_FIT_RECIPE = Path(__file__).parent / "recipes" / "fit.toml"
_MAX_DEFAULT_WORKERS = 8  # Each holds its own copy of the libraries.


def run(recipe: str | os.PathLike[str], data: Any = None, **options: Any) -> SavedRun:
    """Run a recipe, given by its name or file, on its own tables or on `data`.

    A table is a path or a DataFrame. The options are those of `mhopt run`, with `target` and
    `inputs` as lists; `report=False` leaves out the report, and `progress` forces the bar.
    """
    given = StudyOptions.of(options | {"data": data})
    return _conduct(given.applied_to(read_recipe(recipe)), given)


def fit(data: Any, target: str | Sequence[str], model: Any = None, **options: Any) -> SavedRun:
    """Compare models on a table under the nested protocol, and save the best.

    `model` is a name or an object, or a list of them, in place of the usual set. The options are
    those of `run`. With a list as `optimizer`, every model is paired with every optimizer.
    """
    given = StudyOptions.of(options | {"data": data, "target": target})
    if not given.target:
        raise ValueError("Name the column to predict with target.")
    name = "table" if isinstance(data, pd.DataFrame) else Path(data).stem
    recipe = read_recipe(_FIT_RECIPE)
    title = f"{'Forecasting' if given.horizon else 'Predicting'} {listed(given.target)}"
    recipe = attrs.evolve(recipe, name=name, title=title)
    if texts := list(dict.fromkeys(map(given.text_for, as_list(model)))):
        named = zip(model_names(texts), texts, strict=True)
        asked = [ModelSpec(name, text, optimizer="auto") for name, text in named]
        recipe = attrs.evolve(recipe, nested=Nested(asked, baselines_can_win=False))
    return _conduct(given.applied_to(recipe), given)


def _conduct(recipe: Recipe, options: StudyOptions) -> SavedRun:
    checksums, columns = [], {}
    for advice in missing_library() if options.explain else ():
        _log.warning(advice)

    def read(source: str, like: TableFormat | None) -> DataTable:
        if source in options.frames:
            table = read_table(options.frames[source], recipe.reading, like)
        else:
            table = read_source(source, recipe.reading, like)
        checksums.append(table.checksum)
        columns.update({name.casefold(): name for name in table.names})
        return table

    tasks, versions = prepare(recipe, read, options.objects), library_versions()
    for name in (*options.units, *options.labels):
        if name.casefold() not in columns:
            raise ValueError(unknown("column", name, columns.values()))
    # Most fits are too small for threads to help, so by default whole fits run side by side.
    workers = min(joblib.cpu_count(), _MAX_DEFAULT_WORKERS)
    scheduler = Scheduler(options.backend or (f"processes:{workers=}" if workers > 1 else "serial"))
    usual = Path("results", file_stem(recipe.name.lower()))
    numbered = (Path(f"{usual}-{n}") if n > 1 else usual for n in itertools.count(1))
    out = numbered if options.out is None else Path(options.out).expanduser()
    with RunFolder.claim(out, digest([as_fields(recipe), checksums, versions])) as folder:
        if folder.finished:
            _log.warning("%s already holds this very run. Delete it to fit again.", folder.path)
            load(folder.path).check()
        else:
            if folder.resuming:
                _log.warning("Resuming the run in %s.", folder.path)
            queue = JobQueue(scheduler, folder, options.progress)
            with scheduler:
                findings = StudyRunner(recipe, tasks, options.objects, folder.path, queue).run()
            for name, frame in options.frames.items():
                _keep(frame, folder.path / name)
            write_run(folder, recipe, findings, versions)
            del findings, tasks  # The report needs the memory.
        if options.report and not (folder.finished and (folder.path / "report.html").exists()):
            _write_reports(folder.path, scheduler.backend)
    return load(folder.path)


def _write_reports(folder: Path, backend: Any) -> None:
    """One report's failure costs neither the run nor the other reports."""
    # The workers of another backend may not see the folder.
    local = backend if isinstance(backend, registry.load("backend", "processes")) else "serial"
    for name in registry.names("report"):
        try:
            write = registry.load("report", name)
            write(
                folder, **({"backend": local} if "backend" in signature(write).parameters else {})
            )
        except Exception as error:
            _log.warning("The report %r could not be written. %s", name, summarize(error))


def _keep(frame: pd.DataFrame, path: Path) -> None:
    """So that the written recipe can be run again. Parquet takes no column of mixed kinds."""
    frame = frame.astype(dict.fromkeys(frame.columns[frame.dtypes == np.dtype(object)], "string"))
    frame.rename(columns=str).to_parquet(path)
