"""Workbooks, and text that is not UTF-8."""

import datetime
import json

import openpyxl
import pandas as pd
import pyogrio
import pytest
import xlwt
from labels import Importer, values

HEADER = ["plot", "Longitude", "Latitude", "crop", "count"]
ROWS = [["007", -93.72391234567891, 42, "maïs", 3], ["012", -93.5, 41.5, "blé", 12]]
EXPECTED = {
    "plot": ["007", "012"],
    "lon": [pytest.approx(-93.72391234567891, abs=1e-12), -93.5],
    "lat": [42, 41.5],
    "crop": ["maïs", "blé"],
    "count": [3, 12],
}


@pytest.fixture
def files(tmp_path):
    return Importer(tmp_path)


def write_xlsx(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
    book.save(path)


def write_xls(path, rows):
    book = xlwt.Workbook()
    sheet = book.add_sheet("plots")
    for row, cells in enumerate(rows):
        for column, value in enumerate(cells):
            sheet.write(row + 2, column + 1, value)
    book.save(path)


def columns(frame):
    return {name: values(frame[name]) for name in frame}


@pytest.mark.parametrize("ending", ["xlsx", "XLSM", "xls", "ods"])
def test_each_kind_of_workbook(files, ending):
    path = files.folder / f"plots.{ending}"
    if ending == "xls":
        write_xls(path, [HEADER, *ROWS])
    elif ending == "ods":
        pyogrio.write_dataframe(pd.DataFrame(ROWS, columns=HEADER), path, driver="ODS")
    else:
        write_xlsx(path, plots=[HEADER, *ROWS])
    (files.folder / f"~$plots.{ending}").write_bytes(b"\5owner")

    found = files.read(f"*.{ending}")
    assert columns(found) == EXPECTED and found["count"].dtype.kind == "i"


def test_a_workbook_comes_before_a_readme_and_after_a_table_of_text(files):
    write_xlsx(files.folder / "plots.xlsx", plots=[HEADER, *ROWS])
    (files.folder / "README.txt").write_text("Plots, 2024\n")
    assert columns(files.read(".")) == EXPECTED

    (files.folder / "table.txt").write_text("n\n1\n")
    assert columns(files.read(".")) == {"n": [1]}


@pytest.mark.parametrize("name", ["plots.xlsx", "plots.csv"])
def test_a_row_of_units_is_skipped_if_it_lacks_a_vector_and_is_otherwise_named(files, name):
    rows = [["agb", "emb_0", "emb_1"], ["t/ha", None, None], [3.5, 0.1, 0.2], [4.5, 0.3, 0.4]]
    write_xlsx(files.folder / "plots.xlsx", plots=rows)
    pd.DataFrame(rows).to_csv(files.folder / "plots.csv", header=False, index=False)
    assert list(files.read(name).agb) == [3.5, 4.5]

    files.attempt(name, "embedding = NULL")
    assert "2 has 't/ha'" in files.notes


def test_titles_gaps_repeats_and_totals(files):
    def shifted(row):
        return [None] * 6 + row[:2] + [None] + row[2:]

    table = [HEADER, [], ROWS[0], HEADER, ROWS[1], ["Total", None, None, None, 15]]
    rows = [["Field survey"], ["Date:", "May"], [], *map(shifted, table)]
    write_xlsx(files.folder / "plots.xlsx", plots=rows)
    assert columns(files.read("plots.xlsx")) == EXPECTED
    assert "row 4" in files.notes and "row 9" in files.notes
    assert columns(files.read("plots.xlsx", "skip = 3")) == EXPECTED

    write_xlsx(files.folder / "plots.xlsx", plots=[HEADER, *ROWS, ["Total", None, None, None, 9]])
    assert len(files.read("plots.xlsx")) == 3 and "row 4 looks like a row of totals" in files.notes


def test_cells_of_every_type(files):
    rows = [
        ["depth", "as_text", "seen", "wet", 2024],
        [1.5, "12", datetime.date(2024, 1, 31), True, "x"],
        ["2,25", " 13 ", datetime.datetime.fromisoformat("2024-02-29T09:30"), False, 5],
        ["#DIV/0!", "n/a", datetime.time(9, 30), "#N/A", "#REF!"],
    ]
    write_xlsx(files.folder / "cells.xlsx", cells=rows)
    assert columns(files.read("cells.xlsx")) == {
        "depth": [1.5, 2.25, None],
        "as_text": [12, 13, None],
        "seen": ["2024-01-31", "2024-02-29T09:30:00", "09:30:00"],
        "wet": [True, False, None],
        "2024": ["x", "5", None],
    }


def test_a_fault_names_the_row_of_the_sheet(files):
    write_xlsx(files.folder / "plots.xlsx", plots=[[], HEADER, ROWS[0], [], ["1", 5, 95]])
    files.fails("plots.xlsx", "row 5, column Latitude")
    assert len(files.read("plots.xlsx", "on_error = 'skip'")) == 1


def test_sheets(files):
    path, plots = files.folder / "book.xlsx", [HEADER, *ROWS]
    write_xlsx(path, hidden=[["n"], [1]], plots=plots)
    assert columns(files.read(path.name)) == EXPECTED
    assert list(files.read(path.name, "layer = 'hidden'").n) == [1]

    write_xlsx(path, notes=[["Read me"], ["Plots of 2024"]], plots=plots)
    assert columns(files.read(path.name)) == EXPECTED and "sheet notes" in files.notes

    write_xlsx(path, older=plots[:2], plots=plots)
    files.fails(path.name, "2 sheets: older and plots", "OPTIONS (layer")
    assert columns(files.read(path.name, "layer = 'Plots'")) == EXPECTED

    write_xlsx(path)
    files.fails(path.name, "empty")


def test_a_stray_cell_far_from_the_table(files):
    book = openpyxl.Workbook()
    for row in [HEADER, *ROWS]:
        book.active.append(row)
    book.active["XFD1048576"] = "oops"
    book.save(files.folder / "stray.xlsx")
    assert values(files.read("stray.xlsx").crop) == ["maïs", "blé", None]


@pytest.mark.parametrize(
    ("word", "encoding"),
    [("blé €", "windows-1252"), ("水田", "shift_jis"), ("blé", "utf-16le")],
)
def test_csv_and_json_in_other_encodings(files, word, encoding):
    # The first letter that is not ASCII comes late, after more than one buffer.
    crops = ["rye" * 100] * 250 + [word]
    (files.folder / "a.csv").write_text("\n".join(["crop", *crops]), encoding)
    (files.folder / "a.json").write_text(json.dumps([{"crop": word}], ensure_ascii=False), encoding)

    files.fails("a.csv", "OPTIONS (encoding")
    assert list(files.read("a.csv", f"encoding = '{encoding}'").crop) == crops
    files.fails("a.json", "OPTIONS (encoding")
    assert list(files.read("a.json", f"encoding = '{encoding}'").crop) == [word]


def test_a_wrong_or_an_unknown_encoding(files):
    (files.folder / "a.csv").write_text("crop,n\nblé,1\n", "cp1252")
    files.fails("a.csv", "not Shift_JIS", options="encoding = 'shift_jis'")
    files.fails("a.csv", "line 2 is not UTF-8", options="encoding = 'utf-8'")
    files.fails("a.csv", "encoding", "windows-1252", options="encoding = 'klingon'")

    (files.folder / "marked.csv").write_text("crop,n\nblé,1\n", "utf-8-sig")
    assert list(files.read("marked.csv", "encoding = 'cp1252'").crop) == ["blé"]
