"""Every figure, under the name by which a recipe asks for it."""

from collections.abc import Callable, Iterator

import attrs

from mhopt.report.figures import (
    agreement,
    classes,
    columns,
    distributions,
    fits,
    rankings,
    reductions,
    series,
    taylor,
)
from mhopt.report.figures.parts import Plate
from mhopt.report.subject import Subject


@attrs.frozen
class Kind:
    draw: Callable[[Subject], Iterator[Plate]]
    """Yields nothing if the run lacks what the figure shows."""
    section: str
    names: str = ""
    """What a recipe may call it. A figure without a name is always drawn."""
    targets: str = "numbers classes"


# In the order of the page.
KINDS = (
    Kind(rankings.scores, "scores"),
    Kind(rankings.bars, "protocols", "bars"),
    Kind(rankings.bump, "protocols", "bump"),
    Kind(rankings.fan, "protocols", "fan"),
    Kind(agreement.scatter, "predictions", "scatter", "numbers"),
    Kind(agreement.regression, "predictions", "regression", "numbers"),
    Kind(agreement.folds, "predictions", "folds", "numbers"),
    Kind(taylor.taylor, "predictions", "taylor", "numbers"),
    Kind(distributions.violin, "predictions", "violin", "numbers"),
    Kind(series.series, "predictions", "series response", "numbers"),
    Kind(distributions.errors, "predictions", "errors", "numbers"),
    Kind(distributions.residuals, "predictions", "residuals", "numbers"),
    Kind(series.intervals, "predictions", targets="numbers"),
    Kind(classes.roc, "predictions", "roc", "classes"),
    Kind(classes.confusion, "predictions", targets="classes"),
    Kind(fits.selection, "models"),
    Kind(fits.sensitivity, "models"),
    Kind(fits.convergence, "models"),
    Kind(fits.trees, "models", "trees"),
    Kind(columns.histograms, "data"),
    Kind(columns.correlations, "data"),
    Kind(distributions.splits, "data", "splits", "numbers"),
    Kind(classes.radar, "data", "radar", "classes"),
    Kind(reductions.embeddings, "data", "embeddings"),
    Kind(reductions.contributions, "data", "contributions"),
)


def plates(subject: Subject, section: str) -> Iterator[Plate]:
    """A section's figures, each made when it is asked for. Call it inside `style.styled`."""
    asked = set(subject.run.manifest.figures)
    target = "classes" if subject.target.classes else "numbers"
    for kind in KINDS:
        wanted = not kind.names or asked.intersection(kind.names.split())
        if wanted and kind.section == section and target in kind.targets.split():
            yield from kind.draw(subject)
