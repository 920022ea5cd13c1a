"""A table of the report, and its CSV and LaTeX files."""

import re
from pathlib import Path

import attrs
import pandas as pd

from mhopt.study.results.files import write_csv

_LATEX = str.maketrans(
    {
        **{character: rf"\{character}" for character in "&%$#_{}"},
        # At the start of a row, these would be read as part of the line break before them.
        **{character: f"{{{character}}}" for character in "[]*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "−": "$-$",
        "–": "--",
        "±": r"$\pm$",
        "µ": r"$\mu$",
        "μ": r"$\mu$",
        **{raised: f"$^{digit}$" for digit, raised in enumerate("⁰¹²³⁴⁵⁶⁷⁸⁹")},
        **{lowered: f"$_{digit}$" for digit, lowered in enumerate("₀₁₂₃₄₅₆₇₈₉")},
    }
)
_NUMERIC = re.compile(r"(< )?[-−\d–][-+−\d–.,e%± ]*((to|of) [-+−\d.,e]+)?|undefined|")


def latex_text(text: str) -> str:
    printable = "".join(character if character.isprintable() else " " for character in text)
    return printable.translate(_LATEX)


@attrs.frozen(eq=False)
class ReportTable:
    name: str
    title: str
    caption: str
    header: list[str]
    rows: list[list[str]]
    """As the page and LaTeX show them."""
    values: pd.DataFrame
    """The same, unrounded, for the CSV file."""
    folded: bool = False
    """Whether the page shows only the title until it is clicked."""

    @property
    def numeric(self) -> list[bool]:
        """Which columns are set flush right."""
        columns = zip(*self.rows, strict=True)
        return [all(map(_NUMERIC.fullmatch, column)) for column in columns]

    def latex(self) -> str:
        header, *rows = (
            " & ".join(map(latex_text, row)) + r" \\" for row in [self.header, *self.rows]
        )
        lines = [
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{latex_text(f'{self.title}. {self.caption}'.strip())}}}",
            rf"\begin{{tabular}}{{{''.join('r' if right else 'l' for right in self.numeric)}}}",
            *(r"\hline", header, r"\hline", *rows, r"\hline"),
            r"\end{tabular}",
            r"\end{table}",
        ]
        return "\n".join(lines) + "\n"

    def save(self, folder: Path, stem: str) -> None:
        write_csv(self.values, folder / f"{stem}.csv")
        (folder / f"{stem}.tex").write_text(self.latex(), encoding="utf-8")
