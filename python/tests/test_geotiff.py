"""IMPORT of GeoTIFFs, against GDAL and PROJ."""

import os
import zipfile
from pathlib import Path

import numpy as np
import pytest
import rasterio
from pyproj import Transformer
from rasterio.transform import Affine
from rasters import (
    AXES,
    BOTTOM_UP,
    PUBLISHED,
    TILES,
    assert_rows,
    centres,
    decode,
    encode,
    pixels,
    pooled,
    random_codes,
    write,
)

TEN_METRES = 8.983152841195215e-05
DEGREES = Affine(TEN_METRES, 0, -72.3, 0, -TEN_METRES, 43.7)
REAL = Path(os.environ.get("LANDQL_TEST_DATA", Path(__file__).parents[3] / "shared" / "data"))

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")


def coast(height=96, width=160):
    codes = random_codes(1, height, width)
    codes[:, :32, :32] = codes[:, 40:43, 50:] = -128
    return codes


@pytest.mark.parametrize(
    ("name", "rows", "site", "codes"),
    [
        ("southup_10x10", 100, (-105.959068, 39.959343), [24, -58, 14]),
        ("northup_10x1", 10, (-105.969570, 40.697189), [-34, -37, -37]),
    ],
)
def test_real_crops(db, name, rows, site, codes):
    path = REAL / "as-users-save-them" / f"aef_2024_13N_{name}.tif"
    if not path.exists() and "CI" not in os.environ:
        pytest.skip("the real data is absent")
    assert db.counts(f"IMPORT '{path.resolve()}' INTO t") == (rows, 0)
    frame = db.frame("t")
    assert tuple(frame.loc[0, ["lon", "lat"]]) == pytest.approx(site, abs=1e-6)
    assert list(encode(frame[AXES].to_numpy()[0, :3])) == codes
    assert set(frame.year) == {2024}
    sites, values = pixels(path)
    assert_rows(frame, sites, decode(values))


def test_published_layout_keeps_every_code(db):
    path = write(db.folder / "2021/10N/x1999-0000000000-0000008192.tiff", coast(), **PUBLISHED)
    sites, codes = pixels(path)
    empty = (codes == -128).all(axis=1).sum()
    assert db.counts(f"IMPORT '{path}' INTO t") == (len(codes) - empty, empty)
    frame = db.frame("t")
    assert_rows(frame, sites, decode(codes))
    assert set(frame.year) == {2021}
    assert db.counts(f"IMPORT '{path}' INTO t") == (0, len(codes))


def test_large_tiles_are_stored_unsorted_and_still_found(db):
    layout = PUBLISHED | {"blockxsize": 256, "blockysize": 256}
    sites, codes = pixels(write(db.folder / "a.tif", coast(250, 251), **layout))
    db.run("IMPORT 'a.tif' INTO t OPTIONS (year = 2020)")
    assert_rows(db.frame("t"), sites, decode(codes))
    lon, lat = sites[40_000]
    hits = db.run(f"SELECT lon, lat, similarity FROM t SIMILAR TO POINT({lon}, {lat}) LIMIT 5")
    assert (hits[0]["lon"], hits[0]["lat"]) == pytest.approx((lon, lat), abs=1e-8)
    units = decode(codes) / np.linalg.norm(decode(codes), axis=1, keepdims=True)
    best = np.sort(np.nan_to_num(units @ units[40_000]))[:-6:-1]
    assert [hit["similarity"] for hit in hits] == pytest.approx(best, abs=1e-6)


@pytest.mark.parametrize(
    ("crs", "x", "y"),
    [(32601, 330_500, 6_650_000), (32633, 560_000, 9_300_000), (32756, 300_000, 6_200_000)],
)
def test_centres_across_180_degrees_near_the_pole_and_in_the_south(db, crs, x, y):
    place = {"crs": f"EPSG:{crs}", "transform": Affine(10, 0, x, 0, -10, y)}
    sites, codes = pixels(write(db.folder / "a.tif", random_codes(2, 3, 700), **place))
    db.run("IMPORT 'a.tif' INTO t")
    assert_rows(db.frame("t"), sites, decode(codes))


def test_the_same_ground_is_the_same_site_in_any_file(db):
    codes = random_codes(3, 40, 300)
    write(db.folder / "a_2020.tif", codes, **PUBLISHED)
    flipped = Affine(10, 0, BOTTOM_UP.c + 70, 0, -10, BOTTOM_UP.f + 400)
    write(db.folder / "a_2021.tif", codes[:, ::-1, 7:], transform=flipped)
    db.run("IMPORT 'a_*' INTO t")
    changes = db.run(
        "SELECT count(*) AS n, max(change) AS most FROM (CHANGE FROM t BETWEEN 2020 AND 2021)"
    )
    assert changes == [{"n": 40 * 293, "most": pytest.approx(0, abs=1e-6)}]


@pytest.mark.parametrize(
    ("dtype", "fill", "profile"),
    [
        ("float32", -np.inf, {"compress": "deflate", **TILES}),
        ("float64", 0, {"compress": "deflate", "endianness": "big", "blockysize": 4}),
        ("float32", np.nan, {"compress": "lzw", "predictor": 3, "nodata": np.nan, **TILES}),
        ("float64", -9999, {"compress": "lzw", "endianness": "big", "nodata": -9999}),
        ("float32", 0, {"compress": "zstd", "predictor": 2, "nodata": 0, "interleave": "band"}),
        ("float32", -1, {"compress": "packbits", "nodata": -1}),
        ("int16", -128, {"compress": "deflate", "predictor": 2, "endianness": "big"}),
        ("int8", -128, {"compress": "lzw", "predictor": 2, **TILES}),
    ],
)
def test_earth_engine_layouts(db, dtype, fill, profile):
    codes = random_codes(4, 21, 37)
    codes[:, 3:9, 10:30], codes[5, 0, 0] = -128, 0
    values = codes if "int" in dtype else np.where(codes == -128, fill, decode(codes))
    path = write(db.folder / "ee.tif", values.astype(dtype), "EPSG:4326", DEGREES, **profile)
    assert db.counts("IMPORT 'ee.tif' INTO t") == (21 * 37 - 120, 120)
    assert_rows(db.frame("t"), pixels(path)[0], decode(codes).reshape(64, -1).T)


def test_named_bands_in_any_order_with_a_variable_in_a_zip(db):
    values = decode(random_codes(5, 6, 7))
    stack = np.r_[np.arange(42.0).reshape(1, 6, 7), values[::-1]]
    path = write(db.folder / "ee.tif", stack, names=["tree & <cover>", *AXES[::-1]])
    with zipfile.ZipFile(db.folder / "download.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(path, "ee.tif")
    db.run("IMPORT 'download.zip' INTO t")
    frame = db.frame("t")
    assert_rows(frame, pixels(path)[0], values.reshape(64, -1).T)
    assert list(frame["tree & <cover>"]) == list(range(42))


def test_resolution_reads_the_overview(db):
    path = write(db.folder / "a.tif", coast(), overviews=[2, 4, 8], **PUBLISHED)
    db.run("IMPORT 'a.tif' INTO t OPTIONS (resolution = 40)")
    sites, codes = pixels(path, overview_level=1)
    assert_rows(db.frame("t"), sites, decode(codes))


@pytest.mark.parametrize("factor", [3, 16, 50])
@pytest.mark.parametrize("layout", [PUBLISHED, {"blockysize": 1, "nodata": -128}])
def test_resolution_pools_decoded_vectors_without_an_overview(db, factor, layout):
    codes = coast(300, 70)
    write(db.folder / "a.tif", codes, overviews=[2], **layout)
    cells = pooled(decode(codes), factor)
    counts = db.counts(f"IMPORT 'a.tif' INTO t OPTIONS (resolution = {10 * factor})")
    assert sum(counts) == cells[0].size
    sites = centres(BOTTOM_UP @ Affine.scale(factor), 32610, *cells.shape[1:])
    assert_rows(db.frame("t"), sites, cells.reshape(64, -1).T, 2e-5)


def test_resolution_is_in_metres_for_a_file_in_degrees(db):
    write(db.folder / "a.tif", decode(random_codes(6, 8, 8)), "EPSG:4326", DEGREES)
    assert db.counts("IMPORT 'a.tif' INTO t OPTIONS (resolution = 40)") == (4, 0)
    db.fails("IMPORT 'a.tif' INTO t OPTIONS (resolution = 25)", "20.0 m and 30.0 m")


def test_faults_are_named_and_change_nothing(db):
    codes = random_codes(7, 64, 64)
    good = write(db.folder / "good.tif", codes, **PUBLISHED).read_bytes()
    db.run("IMPORT 'good.tif' INTO t")
    write(db.folder / "plain.tif", codes, None, None)
    write(db.folder / "no_crs.tif", codes, None)
    write(db.folder / "turned.tif", codes, transform=BOTTOM_UP @ Affine.rotation(10))
    write(db.folder / "dem.tif", codes[:1])
    write(db.folder / "lerc.tif", codes, compress="lerc")
    write(db.folder / "short.tif", decode(codes[:48]))
    (db.folder / "cut.tif").write_bytes(good[: len(good) // 2])
    (db.folder / "text.tif").write_text("lon,lat\n1,2\n")
    codes[9, 2, 5] = -128
    write(db.folder / "hole.tif", codes, **PUBLISHED)
    for name, why in [
        ("plain", "no georeferencing"),
        ("no_crs", "no reference system"),
        ("turned", "rotated"),
        ("dem", "column = "),
        ("lerc", "LERC"),
        ("short", "48 axes"),
        ("cut", "cut short"),
        ("text", "cannot be read as a GeoTIFF"),
        ("hole", "row 2, column 5"),
    ]:
        db.fails(f"IMPORT '{name}.tif' INTO t OPTIONS (year = 2020)", f"{name}.tif", why)
    assert db.run("SELECT count(*) AS n FROM t") == [{"n": 4096}]
    assert db.counts("IMPORT 'hole.tif' INTO u OPTIONS (on_error = 'skip')") == (4095, 1)
    assert db.counts("IMPORT 'no_crs.tif' INTO v OPTIONS (crs = 'EPSG:32610')") == (4096, 0)


def test_a_damaged_header_is_an_error_and_never_a_crash(db):
    whole = write(db.folder / "a.tif", random_codes(8, 8, 8), **PUBLISHED).read_bytes()
    rng, statuses = np.random.default_rng(0), set()
    for _ in range(60):
        damaged = np.frombuffer(whole, np.uint8).copy()
        damaged[rng.integers(16, 420, 3)] = rng.choice([0, 1, 127, 255], 3)
        (db.folder / "bad.tif").write_bytes(damaged.tobytes())
        statuses.add(db.attempt("IMPORT 'bad.tif' INTO t REPLACE").returncode)
    assert statuses == {0, 1}


def plots(db):
    rng = np.random.default_rng(9)
    lon, lat = rng.uniform(-73, -71, 300), rng.uniform(43, 44.5, 300)
    rows = [f"{i},{lon[i]},{lat[i]},{year}" for year in (2020, 2021) for i in range(300)]
    (db.folder / "plots.csv").write_text("\n".join(["id,lon,lat,year", *rows, "300,,,2020"]))
    db.run("IMPORT 'plots.csv' INTO t")
    return lon, lat


def sampled(db, name, year=2020):
    rows = db.run(f"SELECT {name} FROM t WHERE year = {year} AND id < 300 ORDER BY id")
    return np.array([row[name] for row in rows], float)


def by_gdal(path, lon, lat, band=1):
    with rasterio.open(path) as file:
        xy = zip(
            *Transformer.from_crs(4326, file.crs, always_xy=True).transform(lon, lat), strict=True
        )
        values = [
            value.astype(float).filled(np.nan)[0] for value in file.sample(xy, band, masked=True)
        ]
        return np.array(values) * file.scales[band - 1] + file.offsets[band - 1]


@pytest.mark.parametrize(
    ("crs", "dtype", "profile"),
    [
        ("EPSG:4326", "int16", {"compress": "deflate", "predictor": 2, **TILES}),
        ("EPSG:4269", "float32", {"compress": "lzw", "predictor": 3}),
        ("EPSG:32618", "float64", {"endianness": "big"}),
        ("EPSG:5070", "int32", {"compress": "zstd", **TILES}),
        ("EPSG:3437", "float32", {}),
        ("+proj=sinu +R=6371007.181", "int16", {}),
        ("+proj=aea +lat_0=23 +lon_0=-96 +lat_1=29.5 +lat_2=45.5 +datum=WGS84", "int16", {}),
        ("+proj=lcc +lat_0=42.5 +lon_0=-100 +lat_1=25 +lat_2=60 +ellps=WGS84", "int16", {}),
    ],
)
def test_sampling_matches_gdal(db, crs, dtype, profile):
    lon, lat = plots(db)
    x, y = Transformer.from_crs(4326, crs, always_xy=True).transform(lon, lat)
    transform = Affine(np.ptp(x) / 120, 0, x.min() - 1e-3, 0, -np.ptp(y) / 90, y.max() + 1e-3)
    heights = np.random.default_rng(1).uniform(0, 2000, (1, 80, 100)).astype(dtype)
    heights[0, 10:30, 20:60] = -9999
    path = write(db.folder / "dem.tif", heights, crs, transform, nodata=-9999, **profile)
    expected = by_gdal(path, lon, lat)
    if dtype == "float32":
        # It stands for the decimal that it prints as.
        expected = expected.astype(dtype).astype(str).astype(float)
    filled = 2 * np.isfinite(expected).sum()
    assert 200 < filled < 580
    counts = db.counts("IMPORT 'dem.tif' INTO t OPTIONS (column = 'elevation')")
    assert counts == (filled, 601 - filled)
    np.testing.assert_array_equal(sampled(db, "elevation"), expected)
    np.testing.assert_array_equal(sampled(db, "elevation", 2021), expected)


def test_sampling_bands_scales_masks_years_and_tiles(db):
    lon, lat = plots(db)
    values = np.random.default_rng(2).integers(0, 1000, (2, 80, 50), np.uint16)
    paths = []
    for name, west in [("a", -73), ("b", -72)]:
        transform = Affine(0.02, 0, west, 0, -0.02, 44.55)
        paths.append(write(db.folder / f"ndvi_{name}.tif", values, 4326, transform, names="pq"))
        with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True), rasterio.open(paths[-1], "r+") as file:
            file.scales, file.offsets = (1, 0.001), (0, -0.2)
            file.update_tags(AREA_OR_POINT="Point")
            file.write_mask(values[0] > 200)
    west, east = (by_gdal(path, lon, lat, 2) for path in paths)
    db.fails("IMPORT 'ndvi_*' INTO t OPTIONS (column = 'v')", "2 bands", "band = ")
    db.fails("IMPORT 'ndvi_*' INTO t OPTIONS (column = 'lat', band = 1)", "cannot fill")
    db.run("IMPORT 'ndvi_a.tif' INTO t OPTIONS (column = 'v', band = 'q', year = 2021)")
    assert np.isnan(sampled(db, "v")).all()
    np.testing.assert_allclose(sampled(db, "v", 2021), west)
    db.run("IMPORT 'ndvi_b.tif' INTO t OPTIONS (column = 'v', band = 2)")
    db.run("IMPORT 'ndvi_*' INTO t OPTIONS (column = 'q')")
    np.testing.assert_allclose(sampled(db, "v", 2021), np.fmax(west, east))
    np.testing.assert_allclose(sampled(db, "q"), np.fmax(west, east))


def test_sampling_a_raster_that_runs_from_0_to_360(db):
    lon, lat = plots(db)
    values = np.arange(360 * 180, dtype="int32").reshape(1, 180, 360)
    write(db.folder / "world.tif", values, 4326, Affine(1, 0, 0, 0, -1, 90))
    write(db.folder / "far.tif", values)
    db.run("IMPORT 'world.tif' INTO t OPTIONS (column = 'v')")
    np.testing.assert_array_equal(sampled(db, "v"), (90 - lat) // 1 * 360 + (lon + 360) // 1)
    db.fails("IMPORT 'far.tif' INTO t OPTIONS (column = 'w')", "no data at any site")
