"""Vectors as other pipelines store them, in rasters and in tables, against NumPy and GDAL."""

import numpy as np
import pandas as pd
import pytest
import rasterio
from rasters import (
    AXES,
    PUBLISHED,
    assert_rows,
    decode,
    encode,
    flat,
    pixels,
    unit_vectors,
    write,
)

FORMS = ["tif", "parquet", "csv"]


def save(db, form, values, name="a"):
    """Saves bands of pixels as a raster, as a list column, or as a column for each axis."""
    path = db.folder / f"{name}.{form}"
    if form == "tif":
        write(path, values)
    elif form == "parquet":
        pd.DataFrame({"embedding": list(flat(values))}).to_parquet(path)
    else:
        names = [f"emb_{axis}" for axis in range(len(values))]
        pd.DataFrame(flat(values), columns=names).to_csv(path, index=False)
    return path


def assert_vectors(db, expected, tolerance):
    """The table has these vectors, in any order."""
    found = db.frame("t").filter(regex=r"^A\d+$").to_numpy()
    assert found.shape == expected.shape
    gaps = abs(found[:, None] - expected[None]).max(axis=2)
    assert gaps.min(axis=0).max() <= tolerance


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "fill", [-1, 0, 1, -9999, -999.9, -32768, 255, 65535, -3.4028235e38, 9.97e36, np.nan, -1.00786]
)
def test_one_number_on_every_axis_is_no_data(db, form, fill):
    values = unit_vectors(1, 6, 5).astype("f4")
    values[:, :2] = fill
    path = save(db, form, values)
    imported, skipped = db.counts(f"IMPORT '{path}' INTO t")
    # A line of nothing but empty cells is no row at all.
    assert (imported, skipped) == (20, 0 if form == "csv" and np.isnan(fill) else 10)
    assert_vectors(db, flat(values[:, 2:]), 1e-4)


@pytest.mark.parametrize("fill", [-128, -127, -1, 0, 1, 127])
def test_a_filling_among_codes_is_no_data_even_in_whole_tiles(db, fill):
    codes = encode(unit_vectors(2, 70, 40))
    codes[:, :40] = fill
    path = write(db.folder / "a.tif", codes, **PUBLISHED | {"nodata": None})
    assert db.counts("IMPORT 'a.tif' INTO t") == (30 * 40, 40 * 40)
    codes[:, :40] = -128
    assert_rows(db.frame("t"), pixels(path)[0], flat(decode(codes)))
    assert db.counts("IMPORT 'a.tif' INTO u OPTIONS (resolution = 100)") == (12, 16)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("marker", [-999, -9999, -32768, 65535])
def test_a_marker_on_some_axes_is_a_fault(db, form, marker):
    values = unit_vectors(3, 3, 3).astype("f4")
    values[5:9, 1, 1] = marker
    path = save(db, form, values)
    db.fails(f"IMPORT '{path}' INTO t", "lacks 4 of its 64 axes")
    assert db.counts(f"IMPORT '{path}' INTO t OPTIONS (on_error = 'skip')") == (8, 1)


@pytest.mark.parametrize("kind", ["internal", "external", "alpha"])
@pytest.mark.parametrize("layout", [{}, PUBLISHED | {"nodata": None}])
def test_masks_and_alpha_bands(db, kind, layout):
    codes = encode(unit_vectors(4, 40, 50))
    valid = np.random.default_rng(4).random((40, 50)) < 0.7
    if kind == "alpha":
        path = write(db.folder / "a.tif", np.r_[codes, [127 * valid]].astype("i1"), **layout)
        with rasterio.open(path, "r+") as file:
            file.colorinterp = [*file.colorinterp[:64], rasterio.enums.ColorInterp.alpha]
    else:
        path = write(db.folder / "a.tif", codes, **layout)
        with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=kind == "internal"):  # noqa: SIM117
            with rasterio.open(path, "r+") as file:
                file.write_mask(valid)
        assert (db.folder / "a.tif.msk").exists() == (kind == "external")

    assert db.counts("IMPORT 'a.*' INTO t") == (valid.sum(), (~valid).sum())
    frame = db.frame("t")
    assert list(frame) == ["lon", "lat", *AXES]
    assert_rows(frame, pixels(path)[0], flat(np.where(valid, decode(codes), np.nan)))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("scale", [100, 127, 200, 255, 275, 300, "peak"])
def test_linear_bytes_are_not_taken_for_codes(db, form, scale):
    values = unit_vectors(5, 12, 12)
    scaled = values * (127 / abs(values).max(axis=0) if scale == "peak" else scale)
    stored = np.rint(scaled).clip(-127, 127).astype("i1")
    db.run(f"IMPORT '{save(db, form, stored)}' INTO t")
    assert "not AlphaEarth's codes" in db.notes
    assert_vectors(db, flat(stored), 0.01)


@pytest.mark.parametrize("region", ["", "OPTIONS (region_deg = 1)"])
def test_a_linear_query_finds_its_own_row_even_if_it_could_be_codes(db, region):
    stored = np.rint(300 * unit_vectors(6, 40, 40)).clip(-127, 127).astype("i1")
    db.run(f"IMPORT '{save(db, 'tif', stored)}' INTO t {region}")
    likest = flat(stored)[np.argmin((flat(stored).astype(float) ** 4).sum(axis=1))]
    assert 0.8 < np.linalg.norm(decode(likest)) < 1.2
    hits = db.run(f"SELECT similarity FROM t SIMILAR TO VECTOR {likest.tolist()} LIMIT 1")
    assert hits == [{"similarity": pytest.approx(1, abs=1e-7)}]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("length", [1, 0.85, 0.6])
@pytest.mark.parametrize("dtype", ["i1", "i2", "f4"])
def test_codes_of_pixels_and_of_their_means_are_decoded_in_any_type(db, form, length, dtype):
    codes = encode(length * unit_vectors(7, 5, 5))
    db.run(f"IMPORT '{save(db, form, codes.astype(dtype))}' INTO t")
    assert_vectors(db, flat(decode(codes)), 1e-7)
    query = codes[:, 2, 2].tolist()
    hits = db.run(f"SELECT similarity FROM t SIMILAR TO VECTOR {query} LIMIT 1")
    assert hits == [{"similarity": pytest.approx(1, abs=1e-7)}]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("stray", [999, -200, 12.5])
def test_one_bad_cell_among_codes_is_a_fault_of_its_own_vector(db, form, stray):
    codes = encode(unit_vectors(7, 5, 5))
    stored = codes.astype("f4")
    stored[5, 0, 0] = stray
    path = save(db, form, stored)
    db.fails(f"IMPORT '{path}' INTO t", f"{stray} is not one of the 8-bit codes")
    assert db.counts(f"IMPORT '{path}' INTO t OPTIONS (on_error = 'skip')") == (24, 1)
    assert_vectors(db, flat(decode(codes))[1:], 1e-7)


@pytest.mark.parametrize("length", [1, 0.8])
def test_codes_that_repeat_a_few_vectors_are_decoded(db, length):
    # Two that are equally long as they are stored look like vectors that were only multiplied.
    many = flat(encode(length * unit_vectors(7, 20, 20)))
    many = many[np.argsort((many.astype(int) ** 2).sum(axis=1))]
    codes = np.resize(many[200:202], (20, 64))
    db.run(f"IMPORT '{save(db, 'csv', codes.T[:, None])}' INTO t")
    assert_vectors(db, decode(codes), 1e-7)


@pytest.mark.parametrize("form", FORMS)
def test_codes_in_unsigned_bytes(db, form):
    codes = encode(unit_vectors(8, 5, 5))
    db.run(f"IMPORT '{save(db, form, codes.view('u1'))}' INTO t")
    assert_vectors(db, flat(decode(codes)), 1e-7)

    moved = save(db, form, (codes.astype(int) + 128).astype("u1"))
    db.fails(f"IMPORT '{moved}' INTO t REPLACE", "scale = ..., offset = ...")
    db.run(f"IMPORT '{moved}' INTO t REPLACE OPTIONS (scale = 1, offset = -128)")
    assert_vectors(db, flat(decode(codes)), 1e-7)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("dtype", "scale", "offset", "axes"),
    [("u2", 1e-4, -1, 64), ("u1", 1 / 127, -128 / 127, 64), ("f4", 1e-4, -1, 128)],
)
def test_an_offset_is_asked_for_and_then_applied(db, form, dtype, scale, offset, axes):
    values = unit_vectors(9, 6, 6, axes)
    stored = np.rint((values - offset) / scale).astype(dtype)
    stored[:, 0] = 0
    statement = f"IMPORT '{save(db, form, stored)}' INTO t"
    db.fails(statement, f"a.{form}", "scale = ..., offset = ...")
    db.fails(f"{statement} OPTIONS (scale = {scale})", "offset = 0")
    assert db.counts(f"{statement} OPTIONS (scale = {scale}, offset = {offset})") == (30, 6)
    assert_vectors(db, flat(values[:, 1:]), scale)


@pytest.mark.parametrize("form", FORMS)
def test_whole_numbers_that_need_no_offset_are_kept(db, form):
    counts = np.random.default_rng(10).exponential(20, (128, 5, 5)).astype("u2")
    db.run(f"IMPORT '{save(db, form, counts)}' INTO t")
    assert_vectors(db, flat(counts), 0.01)

    signed = np.rint(32767 * unit_vectors(10, 5, 5)).astype("i2")
    signed[3, 2, 2] = -9999
    db.run(f"IMPORT '{save(db, form, signed)}' INTO t REPLACE")
    assert_vectors(db, flat(signed), 1)


@pytest.mark.parametrize(("dtype", "middle"), [("u2", 30_000), ("i1", 0)])
def test_each_bands_own_scale_and_offset_are_applied(db, dtype, middle):
    values = unit_vectors(11, 6, 6)
    scales = np.linspace(1 / 200, 1 / 150, 64)
    stored = np.rint(values / scales[:, None, None] + middle).astype(dtype)
    stored[:, 0] = 7
    with rasterio.open(write(db.folder / "a.tif", stored), "r+") as file:
        file.scales, file.offsets = scales, -middle * scales
    assert db.counts("IMPORT 'a.tif' INTO t") == (30, 6)
    assert_vectors(db, flat(values[:, 1:]), 1 / 290)


def test_scale_is_refused_where_it_means_nothing(db):
    (db.folder / "plain.csv").write_text("id,height\n1,2\n")
    db.fails("IMPORT 'plain.csv' INTO t OPTIONS (scale = 2)", "only to the axes")
    db.fails(f"IMPORT '{save(db, 'csv', unit_vectors(0, 2, 2))}' INTO t OPTIONS (scale = 0)", "0")
