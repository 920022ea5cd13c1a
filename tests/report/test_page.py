import csv
import html
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import numpy as np
import openpyxl
import pandas as pd
import pytest
from PIL import Image

from mhopt.report import write_report
from mhopt.report.page import write_page
from mhopt.report.tables.table import ReportTable
from mhopt.study.results.files import file_stem
from report_cases import CLASSES, FORMULA, MATH, PATH, SCRIPT
from study_cases import LINE, fit, quietly, samples, write_recipe


def words(page):
    return " ".join(
        html.unescape(re.sub(r"<style>.*?</style>|<[^>]*>", " ", page, flags=re.S)).split()
    )


def figure_texts(run, name):
    tree = ElementTree.parse(run.folder / "figures" / f"{name}.svg")
    return {element.text for element in tree.iterfind(".//{*}text")}


def test_the_answers_come_before_any_figure_or_table(run, page):
    opening = words(re.split("<figure|<table", page)[0])
    for target in run.manifest.targets:
        assert " ".join(target.answer.sentences) in opening


def test_every_figure_that_a_recipe_can_name_is_drawn(run):
    stems = [path.stem for path in (run.folder / "figures").glob("*.svg")]
    drawn = {word for stem in stems for word in stem.split("-")}
    assert set(run.manifest.figures) - drawn == {"response"}  # Another name of "series".


def test_every_exhibit_is_also_a_file(run, page):
    named = re.findall(r"(figures|tables)/([\w-]+)\.(?:svg|csv), ", page)
    endings = {"figures": ("svg", "png"), "tables": ("csv", "tex")}
    expected = {f"{kind}/{stem}.{ending}" for kind, stem in named for ending in endings[kind]}
    expected |= set(re.findall(r"tables/[\w-]+-equations\.tex", page))
    assert len(named) == page.count("<figure") + page.count("<table")
    assert expected == {
        f"{kind}/{p.name}" for kind in endings for p in (run.folder / kind).iterdir()
    }
    with Image.open(next(run.folder.glob("figures/*.png"))) as image:
        assert image.info["dpi"] == pytest.approx((300, 300), abs=0.01)


def test_the_page_needs_no_other_file(page):
    assert all(link.startswith(("data:", "#")) for link in re.findall('(?:src|href)="(.*?)"', page))


def test_names_stay_text(run, page):
    assert "<script" not in page and "<b>mid" not in page
    assert all(name in words(page) for name in (SCRIPT, FORMULA, MATH, PATH, *CLASSES))
    assert {SCRIPT, FORMULA, MATH, *CLASSES} <= figure_texts(run, "kind-radar")
    latex = (run.folder / "tables/kind-description.tex").read_text(encoding="utf-8")
    assert r"\$x\_1\$" in latex and r"\textless{}script" in latex and "\n[" not in latex
    for path in run.folder.glob("tables/*.csv"):
        rows = csv.reader(path.read_text(encoding="utf-8").splitlines())
        assert not any(cell.startswith("=") for row in rows for cell in row), path
    assert not list(run.folder.glob("a-*"))


def test_latex_is_as_in_a_file_that_pdflatex_compiled():
    rows = [["[a] 100% & $x_1$ #2", "−1.5 ± 0.2"], ["*{b}~^\\<|>\tµg/m³ NO₃", "–"]]
    table = ReportTable("t", "A title", "With_marks.", ["Name", "R²"], rows, pd.DataFrame())
    assert table.latex() == Path(__file__).with_name("compiled.tex").read_text(encoding="utf-8")


def test_every_latex_table_is_well_formed(run):
    for path in {*run.folder.glob("tables/*.tex")} - {*run.folder.glob("tables/*-equations.tex")}:
        text = re.sub(r"\\[&%$#_{}]|\$([-^_]\d?|\\\w+)\$", "", path.read_text(encoding="utf-8"))
        assert text.isascii() and not set(text) & set("%$#_^~"), path
        assert text.count("{") == text.count("}")
        columns = len(re.search(r"tabular}{(\w+)}", text)[1])
        assert {row.count("&") + 1 for row in text.splitlines() if row.endswith("\\")} == {columns}


def test_a_shown_score_is_that_of_the_saved_predictions(run):
    rows = run.table("predictions", PATH).query("protocol == 'nested' and model == 'Linear'")
    rmse = np.sqrt(np.mean((rows.observed - rows.predicted) ** 2))
    path = run.folder / "tables" / f"{file_stem(PATH)}-scores"
    line = re.search("^Linear &.*", path.with_suffix(".tex").read_text(encoding="utf-8"), re.M)[0]
    assert line.split(" & ")[1] == f"{rmse:,.0f}"
    saved = pd.read_csv(path.with_suffix(".csv")).query("model == 'Linear' and metric == 'rmse'")
    assert saved["value"].item() == pytest.approx(rmse)


def test_an_undefined_metric_says_why(page):
    assert "MAPE is undefined where an observed value is zero." in words(page)
    assert not re.search(r"\b(nan|inf)\b", words(page))


def test_the_papers_numbers_are_marked_and_unrounded(page):
    assert re.search(r"from other data Model Target Rows RMSE SVR \S+ test 12.3456", words(page))


def test_a_laboratory_table(tmp_path):
    table = samples(60).astype({"b": object})
    table.loc[:2, "b"], table.loc[5, "y"] = "<0.5", np.nan
    table = table.assign(tds=0.64 * table.y, sample=[f"S{n}" for n in range(60)])
    run = fit(table, "y", tmp_path / "out", select_inputs=True, quick=True)
    settings = dict(matplotlib.rcParams)
    text = words(write_report(run.folder).read_text(encoding="utf-8"))
    assert dict(matplotlib.rcParams) == settings
    [target] = run.manifest.targets
    assert text.index("tds") < text.index(target.answer.sentences[0])
    assert target.notes and all(note in text for note in target.notes)
    assert "Rows used 59" in text and "Columns left out sample" in text
    assert "Which inputs to measure" in text


def test_the_published_protocol_alone_gives_no_answer(tmp_path):
    recipe = write_recipe(tmp_path, samples(), published={"models": [LINE]})
    text = words(write_report(quietly(recipe).folder).read_text(encoding="utf-8"))
    assert "does not say which model to use for y" in text and "Scores, hold-out" in text


def test_importing_is_light():
    code = (
        "import sys, mhopt.report; sys.exit('matplotlib' in sys.modules or 'pandas' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


MEASURE = """<body><script>
const found = [];
for (const width of [360, 1280]) {
  const frame = document.body.appendChild(document.createElement("iframe"));
  frame.width = width;
  frame.onload = () => {
    const page = frame.contentDocument, root = page.documentElement;
    found.push({
      overflow: root.scrollWidth - root.clientWidth,
      images: [...page.images].filter(image => image.naturalWidth > 0).length,
      lost: [...page.links].filter(link => !page.querySelector(link.hash)).length,
      scripts: page.scripts.length,
    });
    document.title = JSON.stringify(found);
  };
  frame.src = "report.html";
}
</script>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_in_a_browser_wide_and_narrow(page, tmp_path):
    (tmp_path / "report.html").write_text(page, encoding="utf-8")
    (tmp_path / "measure.html").write_text(MEASURE, encoding="utf-8")
    command = [
        *("chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run"),
        *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
        *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
        *("--allow-file-access-from-files", f"--user-data-dir={tmp_path / 'profile'}"),
        *("--dump-dom", (tmp_path / "measure.html").as_uri()),
    ]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    sound = {"overflow": 0, "images": page.count("<figure"), "lost": 0, "scripts": 0}
    assert json.loads(re.search("<title>(.*)</title>", shown)[1]) == [sound, sound]


def test_the_workbook_holds_every_table_of_the_page(run):
    book = openpyxl.load_workbook(run.folder / "tables.xlsx")
    _, *contents = book["Contents"].values
    files = {path.stem for path in (run.folder / "tables").glob("*.csv")}
    assert {stem for _, _, stem, _ in contents} == files
    for (*_, stem, _), sheet in zip(contents, book.worksheets[1:], strict=True):
        table = pd.read_csv(run.folder / "tables" / f"{stem}.csv")
        assert (sheet.max_row - 1, sheet.max_column) == table.shape
        assert all(cell.data_type != "f" for row in sheet for cell in row)


def test_workers_draw_the_same_page(tmp_path):
    folder = fit(samples(), "y", tmp_path).folder
    assert write_page(folder, "processes:workers=2").read_text() == write_page(folder).read_text()


def test_numbers_are_set_flush_right_however_they_are_written():
    rows = [["5.4e-06", "-0.5", "a-1"], ["1e+20", "−2 to 3", "7"]]
    table = ReportTable("t", "", "", ["a", "b", "c"], rows, pd.DataFrame())
    assert table.numeric == [True, True, False]
