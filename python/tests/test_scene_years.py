"""The years of rasters: in files' names, and in their bands."""

import numpy as np
import pytest
from rasterio.transform import Affine
from rasters import (
    AXES,
    TILES,
    assert_rows,
    centres,
    encode,
    flat,
    pooled,
    unit_vectors,
)
from scenes import NORTH_UP, UTM, assert_scene, put, scene

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")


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
