"""Shapefiles, as GDAL writes them and as other programs and people leave them."""

import datetime
import struct
import zipfile

import geopandas as gpd
import landql
import numpy as np
import pytest
import shapely
from labels import UTM, Importer, assert_same, fields, square, values


@pytest.fixture
def files(tmp_path):
    fields().to_file(tmp_path / "fields.shp")
    return Importer(tmp_path)


def write_dbf(path, columns, records, language=0):
    """`columns` are names, types, widths and decimals, and each record starts with its flag."""
    lengths = 33 + 32 * len(columns), 1 + sum(column[2] for column in columns)
    header = struct.pack("<4xIHH17xB2x", len(records), *lengths, language)
    header += b"".join(struct.pack("<11sc4xBB14x", *column) for column in columns)
    widths = [1] + [column[2] for column in columns]
    cells = [cell.ljust(width) for row in records for cell, width in zip(row, widths, strict=True)]
    path.write_bytes(b"\3" + header[1:] + b"\r" + b"".join(cells) + b"\x1a")


def write_measured_polygon(path, rings):
    """One shape of the type PolygonM, with its rings just as they are given, and no other file."""
    vertices = [vertex for ring in rings for vertex in ring]
    starts = [sum(map(len, rings[:index])) for index in range(len(rings))]
    shape = struct.pack(f"<i32xii{len(rings)}i", 25, len(rings), len(vertices), *starts)
    shape += b"".join(struct.pack("<2d", *vertex) for vertex in vertices)
    shape += bytes(16 + 8 * len(vertices))
    header = struct.pack(">i20xi", 9994, (108 + len(shape)) // 2) + struct.pack("<ii64x", 1000, 25)
    path.write_bytes(header + struct.pack(">ii", 1, len(shape) // 2) + shape)


def test_a_glob_a_folder_and_upper_case_endings(files):
    for ending in ["sbn", "sbx", "qix", "shp.xml", "qpj"]:
        (files.folder / f"fields.{ending}").write_bytes(b"\0\1")
    assert_same(files.read("fields.*"), fields())

    (files.folder / "README.txt").write_text("Fields, 2024\n")
    for path in list(files.folder.glob("fields.*")):
        path.rename(path.with_suffix(path.suffix.upper()))
    assert_same(files.read("."), fields())
    files.fails("fields.DBF", "import the .shp")


def test_zip_archives(files):
    fields()[:1].to_file(files.folder / "other.shp")
    with zipfile.ZipFile(files.folder / "one.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for path in files.folder.glob("fields.*"):
            archive.write(path, f"download/2024/{path.name}")
            archive.writestr(f"__MACOSX/download/2024/._{path.name}", "")
        archive.writestr("download/legend.xlsx", "")
    assert_same(files.read("one.zip"), fields())

    with zipfile.ZipFile(files.folder / "two.zip", "w") as archive:
        for path in [*files.folder.glob("fields.*"), *files.folder.glob("other.*")]:
            archive.write(path, path.name)
    assert len(files.read("two.zip")) == 4 and "fields and other" in files.notes
    assert_same(files.read("two.zip", "layer = 'other'"), fields()[:1])
    files.fails("two.zip", "no layer third", "fields or other", options="layer = 'third'")


def test_a_folder_of_tables_passes_over_their_shapefile(files):
    (files.folder / "table.csv").write_text("n\n1\n")
    assert list(files.read(".").n) == [1] and "passed over" in files.notes
    assert_same(files.read(".", "layer = 'fields'"), fields())


def test_missing_files(files):
    (files.folder / "fields.shx").unlink()
    assert_same(files.read("fields.shp"), fields())

    (files.folder / "fields.dbf").unlink()
    assert_same(files.read("fields.shp"), fields()[["geometry"]])
    assert "no .dbf" in files.notes

    fields().to_crs(4326).to_file(files.folder / "degrees.shp")
    (files.folder / "degrees.prj").unlink()
    assert_same(files.read("degrees.shp"), fields().to_crs(4326))
    assert "no .prj" in files.notes


def test_a_deleted_record_takes_its_shape_with_it(files):
    records = [(b" ", b"rye"), (b"*", b"gone"), (b" ", b"oats")]
    write_dbf(files.folder / "fields.dbf", [(b"crop", b"C", 8, 0)], records)
    expected = gpd.read_file(files.folder / "fields.shp")
    assert list(expected.crop) == ["rye", "oats"]
    assert_same(files.read("fields.shp"), expected)

    write_dbf(files.folder / "fields.dbf", [(b"crop", b"C", 8, 0)], records[:2])
    files.fails("fields.shp", "3 shapes", "2 records")


def test_the_index_finds_a_shape_that_was_written_again_at_the_end(files):
    shp = bytearray((files.folder / "fields.shp").read_bytes())
    shx = bytearray((files.folder / "fields.shx").read_bytes())
    offset, length = struct.unpack_from(">ii", shx, 108)
    struct.pack_into(">i", shx, 100, len(shp) // 2)
    struct.pack_into(">i", shx, 104, length)
    shp += shp[2 * offset : 2 * (offset + length) + 8]
    struct.pack_into(">i", shp, 24, len(shp) // 2)
    (files.folder / "fields.shp").write_bytes(shp)
    (files.folder / "fields.shx").write_bytes(shx)

    expected = fields().set_geometry(fields().geometry[[1, 1, 2]].values)
    assert_same(files.read("fields.shp"), expected)


def test_numbers_dates_and_flags(files):
    columns = [
        (b"big_id", b"N", 19, 0),
        (b"Shape_Area", b"F", 19, 11),
        (b"depth", b"N", 6, 0),
        (b"sown", b"D", 8, 0),
        (b"wet", b"L", 1, 0),
        (b"geometry", b"C", 4, 0),
    ]
    records = [
        (
            b" ",
            b"9007199254740993",
            b"1.23456789012e+004",
            b"    12",
            b"20240131",
            b"T",
            b"a\0\0\0",
        ),
        (b" ", b"*" * 19, b"1.#QNAN", b"1.5", b"00000000", b"?", b""),
        (b" ", b"", b"0,25", b"", b"", b"n", b"c"),
    ]
    write_dbf(files.folder / "fields.dbf", columns, records)
    expected = fields()[["geometry"]].assign(
        Shape_Area=[12345.6789012, None, 0.25],
        depth=[12, 1.5, None],
        sown=[datetime.date(2024, 1, 31).isoformat(), None, None],
        wet=[True, None, False],
        geometry_1=["a", None, "c"],
    )
    found = files.read("fields.shp")
    assert_same(found, expected)
    assert values(found.big_id) == [2**53 + 1, None, None]


@pytest.mark.parametrize(
    ("word", "codec", "cpg", "language"),
    [
        ("blé", "cp1252", "ANSI 1252", 0),
        ("blé", "cp1252", "System", 0x57),
        ("rye", "cp850", "OEM", 0),
        ("blé", "utf-8", "UTF-8", 0x57),
        ("blé", "utf-8", None, 0),
        ("żyto", "iso-8859-2", "88592", 0),
        ("рожь", "cp1251", None, 0xC9),
        ("水田", "cp932", "SJIS", 0),
    ],
)
def test_encodings(files, word, codec, cpg, language):
    written = word.encode(codec)
    write_dbf(
        files.folder / "fields.dbf", [(written, b"C", 12, 0)], [(b" ", written)] * 3, language
    )
    (files.folder / "fields.cpg").write_text(cpg or "")
    assert list(files.read("fields.shp")[word]) == [word] * 3


def test_text_in_an_unstated_or_a_wrong_encoding_is_refused(files):
    records = [(b" ", b"rye"), (b" ", b"bl\xe9"), (b" ", b"\xe9t\xe9")]
    write_dbf(files.folder / "fields.dbf", [(b"crop", b"C", 3, 0)], records)
    files.fails("fields.shp", "not UTF-8", "OPTIONS (encoding", options="on_error = 'skip'")
    assert list(files.read("fields.shp", "encoding = 'cp1252'").crop) == ["rye", "blé", "été"]

    (files.folder / "fields.cpg").unlink()
    files.fails("fields.shp", "feature 2, column crop is not UTF-8")


def test_a_letter_that_the_width_cut_in_half_is_dropped(files):
    write_dbf(files.folder / "fields.dbf", [(b"crop", b"C", 3, 0)], [(b" ", b"\xc3\xa9\xc3")] * 3)
    assert list(files.read("fields.shp").crop) == ["é"] * 3


@pytest.mark.parametrize("is_backwards", [False, True])
def test_holes_find_their_outlines_in_any_order(files, is_backwards):
    def ring(low, high, is_hole):
        return list(shapely.box(low, low, high, high, ccw=is_hole != is_backwards).exterior.coords)

    # The last is an outline that is wound as a hole.
    rings = [
        (4, 5, True),
        (0, 9, False),
        (3, 6, False),
        (20, 21, False),
        (1, 8, True),
        (30, 31, True),
    ]
    write_measured_polygon(files.folder / "rings.shp", [ring(*one) for one in rings])
    found = files.read("rings.shp").geometry[0]
    assert found.is_valid and sorted(part.area for part in found.geoms) == [1, 1, 8, 32]


def test_holes_among_many_outlines(files):
    cells = np.random.default_rng(1).random((40, 40)) < 0.6
    dissolved = shapely.union_all([square(10 * x, 10 * y, 10) for x, y in np.argwhere(cells)])
    gpd.GeoDataFrame(geometry=[dissolved], crs=UTM).to_file(files.folder / "class.shp")

    def holes(shape):
        return sorted((round(part.area), len(part.interiors)) for part in shape.geoms)

    assert holes(files.read("class.shp").to_crs(UTM).geometry[0]) == holes(dissolved)


def test_a_shapefile_of_the_national_atlas_is_projected_on_a_sphere(tmp_path):
    place = gpd.GeoDataFrame({"id": [1]}, geometry=[shapely.Point(-85, 33)], crs=4326)
    place.to_crs(9311).to_file(tmp_path / "plots.shp")
    db = landql.connect(tmp_path / "db")
    db.sql(f"IMPORT '{tmp_path / 'plots.shp'}' INTO plots")
    # NAD27 is shifted without its grid files.
    assert list(db.sql("SELECT lon, lat FROM plots")) == [pytest.approx((-85, 33), abs=1e-3)]
