"""What the reducers make of the inputs."""

from collections.abc import Iterator

from matplotlib.ticker import MaxNLocator

from mhopt.report import style
from mhopt.report.figures import parts
from mhopt.report.figures.classes import class_key, class_looks, omitted_classes
from mhopt.report.figures.parts import Plate
from mhopt.report.subject import Subject

_MOST_POINTS = 800


def embeddings(subject: Subject) -> Iterator[Plate]:
    tables = {
        str(reducer): rows.pivot(index="row", columns="component", values="value")
        for reducer, rows in subject.table("embeddings").groupby("reducer", sort=False)
    }
    views = [(name, up) for up in (2, 3) for name, table in tables.items() if up in table]
    if not views:
        return
    looks = class_looks(subject) if subject.target.classes else {}
    key = class_key(looks, markers=True, lines=False)
    columns = min(3, max(2, len(tables)))
    figure, axes = style.panels(len(views), columns, height=None, gap=(0.65, 0.7), key=key)
    for panel, (reducer, up) in zip(axes, views, strict=True):
        table = parts.thinned(tables[reducer], _MOST_POINTS)
        parts.title(panel, reducer.upper())
        panel.set(xlabel="Component 1", ylabel=f"Component {up}")
        for name, look in looks.items():
            rows = table[subject.data[subject.name].reindex(table.index) == name]
            parts.dots(panel, rows[1], rows[up], look["color"], look["marker"], ms=3, alpha=0.75)
        if not looks:
            parts.dots(panel, table[1], table[up], style.GREY)
    caption = (
        "All rows, embedded together for this picture. Components have no unit."
        f"{omitted_classes(subject)}{parts.thinning(tables.values(), _MOST_POINTS)}"
    )
    yield Plate("embeddings", "Embeddings", caption, figure)


def contributions(subject: Subject) -> Iterator[Plate]:
    tables = dict(list(subject.table("contributions").groupby("reducer", sort=False)))
    if not tables:
        return
    figure, axes = parts.small_multiples(
        [reducer.upper() for reducer in tables],
        "Component",
        "Share of variance (%)",
        height=1.6,
        key=[(parts.sample(style.INK, "o", "-", ms=3), "Cumulative")],
    )
    for panel, rows in zip(axes, tables.values(), strict=True):
        panel.bar(rows["component"], 100 * rows["share"], color="#aaaaaa")
        panel.plot(rows["component"], 100 * rows["share"].cumsum(), "o-", color=style.INK, ms=3)
        panel.set_ylim(0, 105)
        panel.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    caption = (
        "Each component's share of the variance. Shares that sum to 100% are of the embedding's "
        "own variance, and do not say how much of the inputs it keeps."
    )
    yield Plate("contributions", "The components' contributions", caption, figure)
