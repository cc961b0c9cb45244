"""Bands that are labels, and scenes whose bands are in several files."""

import numpy as np
import pytest
import rasterio
import rasterio.warp
from rasterio.transform import Affine
from rasters import (
    AXES,
    PUBLISHED,
    TILES,
    assert_rows,
    centres,
    encode,
    flat,
    pooled,
)
from scenes import NORTH_UP, UTM, assert_scene, put, scene

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")


@pytest.mark.parametrize(
    ("names", "at", "column"),
    [
        ([*(f"emb_{axis}" for axis in range(64)), "label"], 64, "label"),
        (["QA", *(f"b{axis}" for axis in range(1, 65))], 0, "QA"),
        ([*[""] * 64, "label"], 64, "label"),
        ([f"Band {band}" for band in range(1, 66)], 64, "Band 65"),
        ((), 64, "band_65"),
        ((), 0, "band_1"),
    ],
)
@pytest.mark.parametrize("stored", [lambda values: values, lambda values: 2 * values, encode])
def test_a_label_band_becomes_a_column(db, names, at, column, stored):
    label = np.arange(42).reshape(6, 7) % 5
    values = stored(scene(4))
    put(db, "a.tif", np.insert(values, at, label, axis=0), names=names)
    db.run("IMPORT 'a.tif' INTO t")
    frame = db.frame("t")
    assert list(frame) == ["lon", "lat", column, *AXES]
    assert list(frame[column]) == list(label.flat)
    expected = scene(4) if values.dtype == "i1" else values
    np.testing.assert_allclose(frame[AXES], flat(expected), atol=1e-4)


def test_a_sentinel_in_a_label_band_is_null(db):
    height = np.arange(42.0).reshape(1, 6, 7)
    height[0, 0] = -9999
    put(db, "a.tif", np.r_[scene(4), height], names=[*AXES, "height"])
    count = "SELECT count(height) AS n FROM t"
    assert db.run(f"IMPORT 'a.tif' INTO t; {count}") == [{"n": 35}]
    assert db.run(f"IMPORT 'a.tif' INTO t REPLACE OPTIONS (nodata = NULL); {count}") == [{"n": 42}]


@pytest.mark.parametrize("options", ["", "OPTIONS (region_deg = 1)"])
def test_a_band_is_judged_for_sentinels_by_all_its_files(db, options):
    shallow = np.linspace(-5, -150, 280).reshape(1, 70, 4)
    shallow[0, 3, 1], shallow[0, 4, 1] = -999, -32768
    deep = np.linspace(-5, -4000, 280).reshape(1, 70, 4)
    for column, depths in [(0, shallow), (4, deep)]:
        put(db, f"{column}.tif", np.r_[scene(1, 70, 4), depths], column, names=[*AXES, "depth"])
    db.run(f"IMPORT '*.tif' INTO t {options}")
    hits = db.run(f"SELECT depth FROM t SIMILAR TO VECTOR {[1] * 64} EXACT LIMIT 1000")
    depths = [hit["depth"] for hit in hits]
    assert (depths.count(-999), depths.count(None)) == (1, 1)


@pytest.mark.parametrize(("dtype", "sentinel"), [("i2", -9999), ("i1", -128)])
def test_a_sentinel_in_a_scaled_band_is_null(db, dtype, sentinel):
    stored = np.arange(42).reshape(1, 6, 7)
    stored[0, 0] = sentinel
    path = put(db, "a.tif", np.r_[encode(scene(4)), stored].astype(dtype), names=[*AXES, "heat"])
    with rasterio.open(path, "r+") as file:
        file.scales, file.offsets = [1] * 64 + [0.02], [0] * 64 + [-273]
    db.run("IMPORT 'a.tif' INTO t")
    expected = np.r_[np.full(7, np.nan), np.arange(7, 42) * 0.02 - 273]
    np.testing.assert_allclose(db.frame("t")["heat"], expected)


def test_a_stated_marker_is_the_only_one_and_spares_single_axes(db):
    axes = np.rint(127 * scene(4))
    axes[:, 5] = 9
    assert (axes[:, :5] == 9).any()
    label = np.repeat([9, -9999, 1, 2, 3, 4], 7).reshape(1, 6, 7)
    put(db, "a.tif", np.r_[axes, label].astype("i2"), names=[*AXES, "label"])
    assert db.counts("IMPORT 'a.tif' INTO t OPTIONS (nodata = 9)") == (35, 7)
    expected = np.repeat([np.nan, -9999, 1, 2, 3], 7)
    np.testing.assert_array_equal(db.frame("t")["label"], expected)
    db.run("IMPORT 'a.tif' INTO t OPTIONS (column = 'v', band = 'label', nodata = 9)")
    np.testing.assert_array_equal(db.frame("t")["v"], expected)


def test_a_scene_is_pooled_if_only_some_of_its_files_have_overviews(db):
    values = scene(3, 16, 16)
    put(db, "a.tif", values[:32], names=AXES[:32], overviews=[2])
    put(db, "b.tif", values[32:], names=AXES[32:])
    put(db, "label.tif", np.ones((1, 16, 16), "u1"))
    db.run("IMPORT '*.tif' INTO t OPTIONS (resolution = 20)")
    sites = centres(NORTH_UP @ Affine.scale(2), UTM, 8, 8)
    assert_rows(db.frame("t"), sites, flat(pooled(values, 2)), 2e-5)


@pytest.mark.parametrize(
    ("file", "band"),
    [
        ("A{:02}.tif", ""),
        ("download.A{:02}.tif", ""),
        ("emb_10m_{}_v2.tif", "Band 1"),
        ("emb_10_{}.tif", ""),
        ("{}.tif", ""),
        ("layer{}.tif", "A{:02}"),
    ],
)
@pytest.mark.parametrize("stored", [lambda values: values, encode])
def test_a_file_for_each_band(db, file, band, stored):
    values = scene(6, 20, 37)
    layouts = [TILES, {"blockysize": 7, "compress": "deflate"}, PUBLISHED | {"nodata": None}]
    for axis in range(64):
        one = stored(values[axis : axis + 1])
        put(db, f"in/{file.format(axis)}", one, names=[band.format(axis)], **layouts[axis % 3])
    assert db.counts("IMPORT 'in' INTO t") == (740, 0)
    assert_scene(db, values)

    (db.folder / "in" / file.format(17)).unlink()
    db.fails("IMPORT 'in' INTO t REPLACE", "an axis is missing")


@pytest.mark.parametrize("options", ["", "OPTIONS (region_deg = 1)"])
def test_groups_of_bands_in_tiles_and_years_with_a_label_file(db, options):
    by_year = {2020: scene(7, 6, 12), 2021: scene(8, 6, 12)}
    for year, values in by_year.items():
        for column in (0, 5):
            tile = values[:, :, column : column + 7]
            put(db, f"in/{year}/{column}/x_{year}.tif", tile[:32], column, names=AXES[:32])
            put(db, f"in/{year}/{column}/a_{year}.tif", tile[32:], column, names=AXES[32:])
            put(db, f"in/{year}/{column}/crop_{year}.tif", np.full((1, 6, 7), 3, "u1"), column)
    assert db.counts(f"IMPORT 'in' INTO t {options}") == (144, 24)
    for year, values in by_year.items():
        assert_scene(db, values, f"year = {year} AND crop = 3")


def test_groups_of_unnamed_bands_follow_their_files_numbers(db):
    for part in range(16):
        put(db, f"many/part{part}.tif", scene(9)[4 * part : 4 * part + 4])
    db.run("IMPORT 'many' INTO t")
    assert_scene(db, scene(9))

    put(db, "two/1.tif", scene(9)[:32])
    put(db, "two/2.tif", scene(9)[32:])
    db.fails("IMPORT 'two' INTO u", "embedding = '*'")
    db.run("IMPORT 'two' INTO u OPTIONS (embedding = '*')")
    assert_scene(db, scene(9), table="u")
