"""Puts a run's words, figures and tables on one page, and saves each as a file on the way."""

import base64
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import attrs
import jinja2

from mhopt.report import detail_tables, score_tables, style
from mhopt.report.figures import plates
from mhopt.report.figures.parts import Plate
from mhopt.report.subject import Subject
from mhopt.report.table import Table, latex_text
from mhopt.study.saved import Manifest, load
from mhopt.study.text import file_stem
from mhopt.study.wording import listed

Tabulate = Callable[[Subject], Iterator[Table]]
_MOST_ROWS = 200
_PIXELS_PER_INCH = 124


@attrs.frozen
class Section:
    name: str
    title: str
    before: tuple[Tabulate, ...] = ()
    """The tables above the section's figures."""
    after: tuple[Tabulate, ...] = ()


def _paper(subject: Subject) -> Iterator[Table]:
    return score_tables.paper(
        [f for f in subject.run.manifest.published if f.target == subject.name]
    )


SECTIONS = (
    Section(
        "scores",
        "Scores on new samples",
        after=(score_tables.nested, score_tables.external, score_tables.comparisons),
    ),
    Section("protocols", "Comparisons", (score_tables.protocols, score_tables.published, _paper)),
    Section("predictions", "Predictions", after=(score_tables.coverage,)),
    Section(
        "models",
        "Inside the models",
        after=(detail_tables.selection, detail_tables.sensitivity, detail_tables.settings),
    ),
    Section(
        "data",
        "The data",
        (detail_tables.usage, detail_tables.classes, detail_tables.description),
        (detail_tables.correlations, detail_tables.tukey),
    ),
)


@attrs.frozen
class Exhibits:
    """Saves figures and tables, and numbers them for the page."""

    folder: Path
    _counts: Counter[str] = attrs.Factory(Counter)

    def _numbered(self, kind: str, stem: str, **fields: Any) -> dict[str, Any]:
        self._counts[kind] += 1
        return {"kind": kind, "number": self._counts[kind], "stem": stem, **fields}

    def figure(self, plate: Plate, prefix: str) -> dict[str, Any]:
        stem = f"{prefix}-{plate.name}"
        vector = style.save(plate.figure, self.folder / "figures", stem)
        width, height = (round(side * _PIXELS_PER_INCH) for side in plate.figure.get_size_inches())
        words = {"title": plate.title, "caption": plate.caption}
        image = base64.b64encode(vector.read_bytes()).decode()
        return self._numbered("Figure", stem, image=image, width=width, height=height, **words)

    def tables(self, tables: Iterable[Table], prefix: str) -> Iterator[dict[str, Any]]:
        for table in tables:
            if table.rows:
                stem = f"{prefix}-{table.name}"
                table.save(self.folder / "tables", stem)
                yield self._numbered("Table", stem, table=table, rows=table.rows[:_MOST_ROWS])

    def equations(self, subject: Subject, prefix: str) -> Iterator[dict[str, Any]]:
        rows = list(subject.table("equations").sort_values("protocol", kind="stable").itertuples())
        if rows:
            name, stem = latex_text(subject.name), f"{prefix}-equations"
            text = "% Needs \\usepackage{amsmath}\n" + "\n".join(
                f"{latex_text(row.model)}, {row.protocol}:\n"
                f"\\[ \\mbox{{{name}}} = {row.latex} \\]\n"
                for row in rows
            )
            (self.folder / "tables" / f"{stem}.tex").write_text(text, encoding="utf-8")
            yield self._numbered("Equations", stem, rows=rows)

    def of(self, subject: Subject, section: Section) -> Iterator[dict[str, Any]]:
        prefix = file_stem(subject.name)
        for tabulate in section.before:
            yield from self.tables(tabulate(subject), prefix)
        for plate in plates(subject, section.name):
            yield self.figure(plate, prefix)
        for tabulate in section.after:
            yield from self.tables(tabulate(subject), prefix)
        if section.name == "models":
            yield from self.equations(subject, prefix)


def _warnings(manifest: Manifest) -> list[str]:
    """Each once, naming its targets unless it holds for all."""
    targets: dict[str, list[str]] = {}
    for target in manifest.targets:
        for warning in target.warnings:
            targets.setdefault(warning, []).append(target.name)
    return [
        warning if len(names) == len(manifest.targets) else f"For {listed(names)}: {warning}"
        for warning, names in targets.items()
    ]


def write_page(folder: Path) -> Path:
    run = load(folder)
    manifest, exhibits = run.manifest, Exhibits(folder)
    (folder / "tables").mkdir(exist_ok=True)
    subjects = [Subject(run, target) for target in manifest.targets]
    with style.styled():
        chapters = [
            (subject, [(s, shown) for s in SECTIONS if (shown := list(exhibits.of(subject, s)))])
            for subject in subjects
        ]
    names = {subject.name for subject in subjects}
    others = score_tables.paper([f for f in manifest.published if f.target not in names])
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("mhopt.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = folder / "report.html"
    text = templates.get_template("page.html").render(
        manifest=manifest,
        warnings=_warnings(manifest),
        chapters=chapters,
        other_targets=list(exhibits.tables(others, "_other-targets")),
    )
    page.write_text(text, encoding="utf-8")
    return page
