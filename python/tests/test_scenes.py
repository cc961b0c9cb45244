"""Rasters that are more or less than one embedding: years, labels, tiles, bands and sidecars."""

import zipfile

import numpy as np
import pandas as pd
import pytest
import rasterio
import rasterio.warp
from pyproj import CRS
from rasterio.transform import Affine
from rasters import (
    AXES,
    PUBLISHED,
    TILES,
    Db,
    assert_rows,
    centres,
    decode,
    encode,
    flat,
    pixels,
    pooled,
    unit_vectors,
    write,
)

UTM = "EPSG:32610"
NORTH_UP = Affine(10, 0, 500_000, 0, -10, 4_180_000)

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")


@pytest.fixture
def db(tmp_path):
    return Db(tmp_path)


def scene(seed, height=6, width=7):
    """Vectors that a table stores exactly."""
    return decode(encode(unit_vectors(seed, height, width))).astype("f4")


def put(db, name, values, column=0, row=0, **how):
    transform = NORTH_UP @ Affine.translation(column, row)
    return write(db.folder / name, values, UTM, transform, **how)


def assert_scene(db, values, where="true", table="t"):
    sites = centres(NORTH_UP, UTM, *values.shape[1:])
    # A search reads a sharded table too.
    every_row = f"SELECT *, embedding FROM {table} SIMILAR TO VECTOR {[1] * 64} EXACT"
    db.run(f"EXPORT ({every_row} WHERE {where} LIMIT 10000) TO 'rows.parquet'")
    assert_rows(pd.read_parquet(db.folder / "rows.parquet"), sites, flat(values))


YEARS_IN_NAMES = {
    "aef_2021": 2021,
    "AEF2021v2": 2021,
    "aef_2000": 2000,
    "aef_2000_10m": 2000,
    "aef_2021_2000m": 2021,
    "aef_2021_pixels": 2021,
    "aef_2021-20m": 2021,
    "y2021": 2021,
    "aef_v1.2021": 2021,
    "aef_v1.2.2021": 2021,
    "aef_2021-14": 2021,
    "lat52.2015": None,
    "tile_12_2021": 2021,
    "tract_36061_2021": 2021,
    "aef_2021-0000002048-0000002000": 2021,
    "aef_2021_epsg2039": 2021,
    "aef_2021-06": 2021,
    "aef_2021-01-01": 2021,
    "aef_2021-01-01_2022-01-01": 2021,
    "aef_20210401_20211031": 2021,
    "aef_2021_saved_2025-03-14": 2021,
    "aef_2000m": None,
    "aef_2000_meters": None,
    "aef_res_2000": None,
    "aef_2048px": None,
    "aef_2016px": None,
    "aef_2000x2000": None,
    "aef_512x2016": None,
    "sample_2000_points": None,
    "n2000": None,
    "tile_2000_4000": None,
    "tile_0_2000": None,
    "x2016_y1008": None,
    "x1008_y2016": None,
    "row_2016_col_64": None,
    "part-2001": None,
    "aef_EPSG_2039": None,
    "grid_-0.15_52.2015": None,
    "aef_2017_2024": None,
    "aef_2019-20": None,
    "aef_2020-06-01_2021-05-31": None,
    "saved_2025-03-14": None,
    "saved_14.03.2025": None,
}


@pytest.mark.parametrize("ending", ["tif", "csv"])
def test_only_a_year_in_a_name_is_taken_for_one(db, ending):
    found = {}
    for name in YEARS_IN_NAMES:
        if ending == "tif":
            put(db, f"{name}.tif", scene(0, 1, 1))
        else:
            (db.folder / f"{name}.csv").write_text("A00,A01\n1,2\n")
        [row] = db.run(f"IMPORT '{name}.{ending}' INTO t REPLACE; SELECT * FROM t")
        found[name] = row.get("year")
    assert found == YEARS_IN_NAMES


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["1000/a.tif", "2000/a.tif"], set()),
        (["12/2011/1540.tif"], set()),
        (["2020/a.tif", "2021/a.tif"], {2020, 2021}),
    ],
)
def test_the_other_folders_show_a_number_to_be_an_index(db, names, expected):
    for column, name in enumerate(names):
        put(db, f"in/{name}", scene(0, 1, 1), column)
    rows = db.run("IMPORT 'in' INTO t; SELECT * FROM t")
    assert len(rows) == len(names)
    assert {row["year"] for row in rows if "year" in row} == expected


@pytest.mark.parametrize("ending", ["tif", "csv"])
@pytest.mark.parametrize(
    "years",
    [
        {"t_1979": None, "t_1980": None, "t_1981": None},
        {"t_1792_2021": 2021, "t_2016_2021": 2021},
        {"aef_2022-06-01": 2022, "aef_2023-06-01": 2023},
        {"saved_2025-03-14": None, "saved_2025-03-15": None},
        {"aef_2021-11": 2021, "aef_2021-14": 2021, "aef_2021-22": 2021},
        {"aef_2019-20": None, "aef_2020-21": None},
    ],
)
def test_a_name_is_judged_along_with_its_siblings(db, years, ending):
    for column, name in enumerate(years):
        if ending == "tif":
            put(db, f"{name}.tif", scene(0, 1, 1), column)
        else:
            (db.folder / f"{name}.csv").write_text(f"lon,lat,A00,A01\n{column},0,1,2\n")
    rows = db.run(f"IMPORT '*.{ending}' INTO t; SELECT * FROM t ORDER BY lon")
    assert [row.get("year") for row in rows] == list(years.values())


@pytest.mark.parametrize("forms", [("0_{}", "1_{}"), ("{}", "{}_1")])
def test_images_that_earth_engine_stacked_ask_for_their_years(db, forms):
    names = [form.format(axis) for form in forms for axis in AXES]
    put(db, "a.tif", np.r_[scene(1), scene(2)], names=names)
    db.fails("IMPORT 'a.tif' INTO t", "2 embeddings of 64 axes", "year = [")
    assert db.counts("IMPORT 'a.tif' INTO t OPTIONS (year = [2021, 2022])") == (84, 0)
    assert_scene(db, scene(2), "year = 2022")


@pytest.mark.parametrize("name", ["A{a:02}_{y}", "{y}_A{a:02}", "emb_{y}_{a}", "y{y}.b{a}"])
@pytest.mark.parametrize("dtype", ["f4", "i1"])
def test_bands_named_by_year_give_a_row_for_each(db, name, dtype):
    by_year = {2022: scene(1), 2023: scene(2)}
    by_year[2023][:, 0] = np.nan
    bands = {"height": np.full((6, 7), 90)}
    for year, values in by_year.items():
        stored = values if dtype == "f4" else np.where(np.isnan(values), -128, 0)
        if dtype == "i1":
            stored += encode(np.nan_to_num(values))
        bands |= {name.format(a=axis, y=year): stored[axis] for axis in range(64)}
        bands[f"crop_{year}"] = np.full((6, 7), year - 2000)
    names = sorted(bands)
    put(db, "stack_2019.tif", np.array([bands[name] for name in names], dtype), names=names)

    assert db.counts("IMPORT 'stack_2019.tif' INTO t") == (77, 7)
    for year, values in by_year.items():
        assert_scene(db, values, f"year = {year} AND crop = {year - 2000} AND height = 90")
    db.fails("IMPORT 'stack_2019.tif' INTO u OPTIONS (year = 2020)", "already give the years")
    db.run("IMPORT 'stack_2019.tif' INTO t REPLACE OPTIONS (embedding = '*2023*')")
    assert_scene(db, by_year[2023], "year = 2023")


@pytest.mark.parametrize("interleave", ["band", "pixel"])
def test_years_of_a_raster_with_many_tiles_overlap_others_and_are_pooled(db, interleave):
    by_year = {2022: scene(1, 36, 42), 2023: scene(2, 36, 42)}
    names = [f"{axis}_{year}" for year in by_year for axis in AXES]
    put(
        db,
        "b.tif",
        np.concatenate([*by_year.values()]),
        names=names,
        interleave=interleave,
        **TILES,
    )
    put(db, "a_2023.tif", by_year[2023][:, :6])
    assert db.counts("IMPORT '*.tif' INTO t") == (2 * 36 * 42, 6 * 42)
    db.run("IMPORT 'b.tif' INTO coarse OPTIONS (resolution = 60)")
    for year, values in by_year.items():
        assert_scene(db, values, f"year = {year}")
        sites = centres(NORTH_UP @ Affine.scale(6), UTM, 6, 7)
        assert_rows(db.frame("coarse", f"year = {year}"), sites, flat(pooled(values, 6)), 2e-5)


@pytest.mark.parametrize("stored", [lambda values: values, encode])
@pytest.mark.parametrize("names", [(), [f"b{band}" for band in range(1, 129)]])
def test_unnamed_bands_of_several_years_ask_for_the_years(db, stored, names):
    put(db, "a.tif", stored(np.r_[scene(1), scene(2)]), names=names)
    db.fails("IMPORT 'a.tif' INTO t", "2 embeddings of 64 axes", "year = [")
    db.fails("IMPORT 'a.tif' INTO t OPTIONS (year = [2018, 2019, 2020])", "among 3 years")
    db.fails("IMPORT 'a.tif' INTO t OPTIONS (year = [2018, 2018])", "different years")
    assert db.counts("IMPORT 'a.tif' INTO t OPTIONS (year = [2024, 2018])") == (84, 0)
    assert_scene(db, scene(1), "year = 2024")
    assert_scene(db, scene(2), "year = 2018")
    assert db.counts("IMPORT 'a.tif' INTO u OPTIONS (embedding = '*')") == (42, 0)


@pytest.mark.parametrize("axes", [72, 128, 384])
def test_one_embedding_of_many_unnamed_bands_stays_whole(db, axes):
    put(db, "a.tif", unit_vectors(3, 6, 7, axes).astype("f4"))
    db.run("IMPORT 'a.tif' INTO t")
    assert db.frame("t").shape == (42, 2 + axes)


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


def cut_into_tiles(db, whole, seed):
    """Overlapping tiles with holes, each laid out in its own way. Returns what they cover."""
    rng = np.random.default_rng(seed)
    covered = np.full_like(whole, np.nan)
    for index in range(7):
        row, column = rng.integers(0, 30, 2)
        height, width = rng.integers(1, 40, 2)
        part = np.s_[:, row : row + height, column : column + width]
        values = np.where(rng.random((height, width)) < 0.2, np.nan, whole[part])
        covered[part] = np.fmax(covered[part], values)

        transform = NORTH_UP @ Affine.translation(column, row)
        if index % 2:
            values = values[:, ::-1]
            transform @= Affine.translation(0, height) @ Affine.scale(1, -1)
        if index % 3 == 0:
            values = np.where(np.isnan(values), -128, encode(np.nan_to_num(values))).astype("i1")
        layout = [TILES, {"blockysize": 3}, TILES | {"interleave": "band"}][rng.integers(3)]
        write(db.folder / f"tiles/{index}.tif", values, UTM, transform, **layout)
    return covered


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("how", ["together", "in turn", "sharded"])
def test_overlapping_tiles_give_each_pixel_once(db, seed, how):
    covered = cut_into_tiles(db, scene(seed, 70, 70), seed)
    statements = {
        "together": ["IMPORT 'tiles' INTO t"],
        "in turn": [f"IMPORT 'tiles/{index}.tif' INTO t" for index in range(7)],
        "sharded": ["IMPORT 'tiles' INTO t OPTIONS (region_deg = 1)"],
    }
    counts = np.sum([db.counts(statement) for statement in statements[how]], axis=0)
    assert counts[0] == np.isfinite(covered[0]).sum()
    assert counts.sum() == sum(len(pixels(path)[0]) for path in db.folder.glob("tiles/*"))
    assert_scene(db, covered)


def test_the_first_tile_wins_and_each_year_keeps_its_own(db):
    put(db, "a_2020.tif", scene(1))
    # It has a slightly different view of the edge that they share.
    second = scene(2)
    second[:, :, :3] = scene(1)[:, :, 4:] + 0.08 * scene(2)[:, :, :3]
    put(db, "b_2020.tif", encode(second), column=4)
    put(db, "b_2021.tif", scene(3))
    assert db.counts("IMPORT '*.tif' INTO t") == (42 + 24 + 42, 18)
    assert db.counts("IMPORT 'a_*' INTO u; IMPORT 'b_2020.tif' INTO u") == (24, 18)
    assert_scene(db, np.dstack([scene(1), scene(2)[:, :, 3:]]), "year = 2020")
    assert_scene(db, scene(3), "year = 2021")


@pytest.mark.parametrize("statements", [["*.tif"], ["a.tif", "b.tif"]])
def test_overlapping_tiles_give_each_pooled_cell_once(db, statements):
    whole = scene(5, 36, 60)
    put(db, "a.tif", whole[:, :, :42], **TILES)
    put(db, "b.tif", whole[:, :, 18:], column=18, **TILES)
    for files in statements:
        db.run(f"IMPORT '{files}' INTO t OPTIONS (resolution = 60)")
    sites = centres(NORTH_UP @ Affine.scale(6), UTM, 6, 10)
    assert_rows(db.frame("t"), sites, flat(pooled(whole, 6)), 2e-5)


def test_finer_pixels_win_over_coarser_ones(db):
    write(db.folder / "coarse.tif", scene(1, 4, 4), UTM, NORTH_UP @ Affine.scale(3))
    put(db, "fine.tif", scene(2, 6, 6))
    assert db.counts("IMPORT '*.tif' INTO t") == (36 + 12, 4)


def test_a_zone_wins_its_own_ground_but_only_where_it_has_data(db):
    grids = {}
    for zone, x in [(32610, 763_100), (32611, 236_350)]:
        values = scene(zone, 50, 50)
        values[:, :10] = np.nan if zone == 32610 else values[:, :10]
        grids[zone] = write(
            db.folder / f"{zone}.tif", values, zone, Affine(10, 0, x, 0, -10, 421e4)
        )

    all_sites, vectors = [], []
    for zone, other in [(32610, 32611), (32611, 32610)]:
        sites, values = pixels(grids[zone])
        with rasterio.open(grids[other]) as file:
            x, y = rasterio.warp.transform("EPSG:4326", file.crs, *sites.T)
            rows, columns = np.array(rasterio.transform.rowcol(file.transform, x, y))
            inside = (rows >= 0) & (rows < 50) & (columns >= 0) & (columns < 50)
            has_data = inside & np.isfinite(file.read(1)[rows % 50, columns % 50])
        is_outside_own = (sites[:, 0] < -120) != (zone == 32610)
        assert (is_outside_own & has_data).any() and (is_outside_own & ~has_data).any()
        all_sites.append(sites)
        vectors.append(np.where((is_outside_own & has_data)[:, None], np.nan, values))
    db.run("IMPORT '*.tif' INTO t")
    assert_rows(db.frame("t"), np.concatenate(all_sites), np.concatenate(vectors))


def test_other_vectors_for_the_same_pixels_are_refused_and_not_lost(db):
    put(db, "spring.tif", scene(1))
    put(db, "spring_copy.tif", encode(scene(1)))
    put(db, "autumn.tif", scene(2))
    db.fails("IMPORT '*.tif' INTO t", "autumn.tif and spring.tif", "year = ...")
    assert db.counts("IMPORT 'spring*' INTO t") == (42, 42)
    db.fails("IMPORT 'autumn.tif' INTO t", "other vectors", "year = ...")
    assert db.counts("IMPORT 'autumn.tif' INTO t OPTIONS (year = 2020)") == (42, 0)
    assert db.counts("DELETE FROM t WHERE rowid < 5; IMPORT 'spring.tif' INTO t") == (5, 37)
    assert_scene(db, scene(1), "year IS NULL")


@pytest.mark.parametrize(("column", "width"), [(0, 40), (0, 41), (2, 40), (38, 40), (-5, 9)])
@pytest.mark.parametrize("change", [0.15, 5])
def test_another_year_is_refused_whatever_share_of_the_ground_it_repeats(db, column, width, change):
    ground = scene(1, 20, 90)
    later = ground + change * scene(2, 20, 90)
    later[:, 0] = ground[:, 0]
    put(db, "before.tif", ground[:, :, 5:45], **TILES)
    put(db, "later.tif", later[:, :, 5 + column :][:, :, :width], column)
    for options in ["", "OPTIONS (region_deg = 1)", "OPTIONS (resolution = 30)"]:
        db.fails(f"IMPORT '*.tif' INTO t {options}", "before.tif and later.tif", "year = ...")
    db.run("IMPORT 'before.tif' INTO t")
    db.fails("IMPORT 'later.tif' INTO t", "later.tif", "other vectors", "year = ...")
    assert db.counts("IMPORT 'later.tif' INTO t OPTIONS (year = 2020)") == (20 * width, 0)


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


@pytest.mark.parametrize("packed", [False, True])
def test_an_aux_xml_gives_names_scales_no_data_and_place(db, packed):
    values = scene(10)
    stored = np.rint(values[::-1] * 10_000 + 20_000).astype("u2")
    stored[:, 0] = 5
    path = write(db.folder / "a.tif", stored, "EPSG:32633", Affine.scale(2))
    bands = [
        f'<PAMRasterBand band="{band}"><Description>{name}</Description><Offset>-2</Offset>'
        "<Scale>1e-4</Scale><NoDataValue>5.00000E+00</NoDataValue></PAMRasterBand>"
        for band, name in enumerate(AXES[::-1], 1)
    ]
    (db.folder / "a.tif.aux.xml").write_text(
        f"<PAMDataset>\n<SRS>{CRS(UTM).to_wkt('WKT1_GDAL')}</SRS>\n"
        f"<GeoTransform>{', '.join(map(str, NORTH_UP.to_gdal()))}</GeoTransform>\n"
        f'<Metadata><MDI key="year">2019</MDI></Metadata>{"".join(bands)}</PAMDataset>'
    )
    with rasterio.open(path) as file:
        assert (file.crs, file.transform, file.nodata) == (UTM, NORTH_UP, 5)
        assert (file.descriptions[0], file.scales[0], file.offsets[0]) == ("A63", 1e-4, -2)
    with zipfile.ZipFile(db.folder / "b.zip", "w") as archive:
        for name in ["a.tif", "a.tif.aux.xml"]:
            archive.write(db.folder / name, f"folder/{name}")

    assert db.counts(f"IMPORT '{'b.zip' if packed else 'a.tif'}' INTO t") == (35, 7)
    values[:, 0] = np.nan
    assert_rows(db.frame("t", "year = 2019"), pixels(path)[0], flat(values), 1e-4)
    (db.folder / "a.tif.aux.xml").write_text("<PAMDataset><PAMRasterBand")
    db.fails("IMPORT 'a.tif' INTO u", "a.tif", ".aux.xml beside it")


@pytest.mark.parametrize(
    ("code", "transform"),
    [
        (32610, NORTH_UP),
        (32756, Affine(10, 0, 300_000, 0, -10, 6_200_000)),
        (4326, Affine(0.001, 0, -72, 0, -0.001, 43)),
        (5070, Affine(30, 0, 900_000, 0, -30, 2_000_000)),
        (3437, Affine(30, 0, 900_000, 0, -30, 400_000)),
    ],
)
def test_a_world_file_and_a_prj_place_a_plain_tiff(db, code, transform):
    path = write(db.folder / "a.tif", scene(11), None, None)
    x, y = transform @ (0.5, 0.5)
    (db.folder / "a.tfw").write_text(f"{transform.a}\r\n0\r\n0\r\n{transform.e}\r\n{x}\r\n{y}\r\n")
    with rasterio.open(path) as file:
        assert file.transform.almost_equals(transform)
    db.fails("IMPORT 'a.tif' INTO t", "no reference system", "crs = ")

    (db.folder / "a.prj").write_text(CRS(code).to_wkt("WKT1_ESRI"))
    db.run("IMPORT 'a.*' INTO t")
    assert_rows(db.frame("t"), centres(transform, code, 6, 7), flat(scene(11)))


def sample(db, values, options="", rows=np.s_[:], **how):
    """Samples a raster into a table that has a row for each pixel in some of its rows."""
    ground = np.full((64, *values.shape), np.nan, "f4")
    ground[:, rows] = scene(0, *values.shape)[:, rows]
    put(db, "ground.tif", ground)
    put(db, "v.tif", values[None], **how)
    db.run("IMPORT 'ground.tif' INTO t REPLACE")
    db.run(f"IMPORT 'v.tif' INTO t OPTIONS (column = 'v'{options})")
    return np.array([row["v"] for row in db.run("SELECT v FROM t ORDER BY rowid")], float)


def test_sampling_applies_a_scale_from_beside_the_file_or_from_the_options(db):
    stored = np.full((3, 4), 6500, "i2")
    (db.folder / "later.xml").write_text(
        '<PAMDataset><PAMRasterBand band="1"><Scale>0.0001</Scale></PAMRasterBand></PAMDataset>'
    )
    np.testing.assert_allclose(sample(db, stored, ", scale = 0.02, offset = -273"), -143)
    (db.folder / "later.xml").rename(db.folder / "v.tif.aux.xml")
    db.run("IMPORT 'v.tif' INTO t OPTIONS (column = 'ndvi')")
    assert db.run("SELECT DISTINCT ndvi FROM t") == [{"ndvi": pytest.approx(0.65)}]


@pytest.mark.parametrize(
    ("dtype", "sentinel"),
    [("f4", -9999), ("f4", -999.9), ("i2", -32768), ("u2", 65535), ("u1", 255), ("f8", 9.97e36)],
)
def test_sampling_takes_a_sentinel_for_no_data(db, dtype, sentinel):
    values = np.arange(42).reshape(6, 7).astype(dtype)
    values[0] = sentinel
    expected = np.r_[np.full(7, np.nan), np.arange(7, 42)]
    np.testing.assert_array_equal(sample(db, values), expected)
    db.run("IMPORT 'v.tif' INTO t OPTIONS (column = 'w')")
    assert "taken for no data" in db.notes
    np.testing.assert_allclose(sample(db, values, ", scale = 0.5"), expected / 2)
    np.testing.assert_array_equal(sample(db, values, ", nodata = NULL").astype(dtype), values.flat)
    assert np.isnan(sample(db, values, ", nodata = 20")[20])


def test_sampling_keeps_a_real_depth_and_a_masks_255(db):
    depths = np.linspace(-5, -4000, 42).reshape(6, 7).astype("f4")
    depths[0] = [-999, -999, -10, -20, -30, -40, -50]
    np.testing.assert_array_equal(sample(db, depths, rows=np.s_[:1]), depths[0])
    for classes in [(0, 255), (1, 255), (0, 128, 255), (0, 85, 170, 255)]:
        mask = np.resize(classes, (6, 7)).astype("u1")
        np.testing.assert_array_equal(sample(db, mask), mask.flat)
    assert np.isnan(sample(db, np.resize([0, 1, 255], (6, 7)).astype("u1"))).sum() == 14


def test_sampling_takes_tiles_of_several_surveys_for_one_mosaic(db):
    for year in (2019, 2023):
        put(db, f"ground_{year}.tif", scene(year, 6, 12))
    put(db, "lidar_west_2019.tif", np.full((1, 6, 7), 100, "i2"))
    put(db, "lidar_east_2021.tif", np.full((1, 6, 6), 200, "i2"), column=6)
    db.run("IMPORT 'ground_*' INTO t; IMPORT 'lidar_*' INTO t OPTIONS (column = 'height')")
    assert db.frame("t")["height"].value_counts().to_dict() == {100: 72, 200: 72}


def test_sampling_looks_past_a_sentinel_to_the_next_file(db):
    put(db, "ground.tif", scene(0))
    put(db, "v_a.tif", np.full((1, 6, 7), -9999, "i2"))
    put(db, "v_b.tif", np.full((1, 6, 7), 12, "i2"))
    db.run("IMPORT 'ground.tif' INTO t; IMPORT 'v_*' INTO t OPTIONS (column = 'v')")
    assert db.run("SELECT DISTINCT v FROM t") == [{"v": 12}]


def test_sampling_gives_each_year_its_own_file_or_band(db):
    for year in (2020, 2021, 2022):
        put(db, f"ground_{year}.tif", scene(year))
    for year in (2020, 2021):
        put(db, f"rain_{year}.tif", np.full((1, 6, 7), year - 2000, "i2"))
    stack = np.arange(3, dtype="i2").repeat(42).reshape(3, 6, 7)
    put(db, "stack.tif", stack, names=["ndvi_2021", "evi_2021", "ndvi_2022"])
    db.run("IMPORT 'ground_*' INTO t; IMPORT 'rain_*' INTO t OPTIONS (column = 'rain')")
    db.run("IMPORT 'stack.tif' INTO t OPTIONS (column = 'ndvi')")
    rows = db.run("SELECT DISTINCT year, rain, ndvi FROM t ORDER BY year")
    assert [list(row.values()) for row in rows] == [
        [2020, 20, None],
        [2021, 21, 0],
        [2022, None, 2],
    ]
    db.fails("IMPORT 'stack.tif' INTO t OPTIONS (column = 'ndvi', year = 2020)", "no data")
