"""IMPORT ALPHAEARTH from a loopback server and from folders, against GDAL and PROJ."""

import os
import re
import shutil

import numpy as np
import pytest
import rasterio
import shapely
from mirror import INDEX, SIDE, YEARS, Mirror, publish
from pyproj import Geod, Transformer
from rasterio.transform import Affine
from rasters import (
    AXES,
    CREDIT,
    PUBLISHED,
    assert_rows,
    centres,
    decode,
    pixels,
    pooled,
    random_codes,
    write,
)

EDGES = (-72.004, 43.696, -71.996, 43.704)
BOX, SMALL = f"WITHIN BOX{EDGES}", "WITHIN BOX(-72.0031, 43.7031, -72.0025, 43.7035)"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("published")
    publish(folder)
    return folder


@pytest.fixture
def mirror(folder):
    with Mirror(folder) as server:
        yield server


def fetch(source, ground=BOX, years="YEARS 2024", options=""):
    source = getattr(source, "url", source)
    return f"IMPORT ALPHAEARTH INTO t {ground} {years} OPTIONS (source = '{source}'{options})"


def in_box(sites):
    return shapely.intersects_xy(shapely.box(*EDGES), sites)


def in_zone(sites, zone):
    return (sites[:, 0] < -72) == (zone == "18N")


def expected(folder, year, inside=in_box, **how):
    parts = []
    for path in sorted(folder.glob(f"{year}/*/*.tiff")):
        sites, codes = pixels(path, **how)
        kept = inside(sites) & in_zone(sites, path.parent.name)
        parts.append((sites[kept], decode(codes[kept])))
    assert all(len(sites) for sites, _ in parts)
    return [np.concatenate(column) for column in zip(*parts, strict=True)]


def test_a_box_over_four_files_and_two_zones(db, mirror, folder):
    mirror.delay = 0.002
    counts = db.counts(fetch(mirror, years="YEARS 2023 TO 2024"))
    assert f"from 8 files for up to {sum(counts):,} rows" in db.notes
    assert CREDIT in db.notes
    assert mirror.most_at_once > 1
    frames = [db.frame("t", f"year = {year}") for year in YEARS]
    for frame, year in zip(frames, YEARS, strict=True):
        assert_rows(frame, *expected(folder, year))
    sites = [set(zip(frame.lon, frame.lat, strict=True)) for frame in frames]
    assert sites[0] == sites[1]
    square_metres = abs(Geod(ellps="WGS84").geometry_area_perimeter(shapely.box(*EDGES))[0])
    assert sum(counts) / 2 == pytest.approx(square_metres / 100, rel=0.01)


def test_a_box_across_180_degrees_and_the_equator(db):
    all_sites, vectors = [], []
    for zone, code in [("60N", 32660), ("60S", 32760), ("1N", 32601), ("1S", 32701)]:
        x, y = Transformer.from_crs(4326, code, always_xy=True).transform(180, 0)
        transform = Affine(10, 0, x // 10 * 10 - 320, 0, 10, round(y) - 320)
        path, codes = db.folder / f"far/2024/{zone}/a.tiff", random_codes(code, 64, 64)
        sites, codes = pixels(write(path, codes, code, transform, **PUBLISHED))
        own = ((sites > 0) == [zone.startswith("60"), zone.endswith("N")]).all(axis=1)
        kept = own & (abs(sites[:, 0]) >= 179.998) & (abs(sites[:, 1]) <= 0.002)
        all_sites.append(sites[kept])
        vectors.append(decode(codes[kept]))
    db.run(fetch("far", "WITHIN BOX(179.998, -0.002, -179.998, 0.002)"))
    assert_rows(db.frame("t"), np.concatenate(all_sites), np.concatenate(vectors))


def test_circles_polygons_and_overviews(db, folder):
    def in_circle(sites):
        centre = np.broadcast_to([-72, 43.7], sites.shape)
        return Geod(a=6371008.8, b=6371008.8).inv(*sites.T, *centre.T)[2] <= 350

    db.run(fetch(folder, "WITHIN 0.35 KM OF POINT(-72, 43.7)"))
    assert_rows(db.frame("t"), *expected(folder, 2024, in_circle))
    ring = shapely.box(*EDGES) - shapely.Point(-72.001, 43.701).buffer(0.002)
    db.run(fetch(folder, f"WITHIN POLYGON '{ring.wkt}' REPLACE", "", ", resolution = 40"))
    assert "2024 is the latest" in db.notes
    wanted = expected(folder, 2024, lambda at: shapely.intersects_xy(ring, at), overview_level=1)
    assert_rows(db.frame("t"), *wanted)


@pytest.mark.parametrize("metres", [10, 40, 70])
def test_areas_that_overlap_give_each_pixel_once(db, folder, metres):
    options = f", resolution = {metres}"
    db.run(fetch(folder, options=options))
    at_once = db.frame("t")
    db.run(fetch(folder, "WITHIN 0.15 KM OF POINT(-72, 43.7) REPLACE", "", options))
    db.run(fetch(folder, options=options))
    assert "has already" in db.notes
    assert_rows(db.frame("t"), at_once[["lon", "lat"]].to_numpy(), at_once[AXES].to_numpy())


def mosaic(folder, zone, metres):
    """A zone's two files as one, pooled into cells that start at multiples of their size."""
    paths = sorted(folder.glob(f"2024/{zone}/*.tiff"))
    values = np.concatenate([pixels(path)[1].T.reshape(64, SIDE, SIDE) for path in paths], axis=1)
    with rasterio.open(paths[0]) as file:
        x, y, crs = int(file.transform.c), int(file.transform.f), file.crs
    padded = np.pad(decode(values), ((0, 0), (y % metres // 10, 0), (x % metres // 10, 0)))
    transform = Affine(metres, 0, x - x % metres, 0, metres, y - y % metres)
    return pooled(padded, metres // 10), transform, crs


@pytest.mark.parametrize("metres", [70, 160])
def test_other_resolutions_are_pooled_across_files(db, folder, metres):
    db.run(fetch(folder, options=f", resolution = {metres}"))
    all_sites, vectors = [], []
    for zone in ["18N", "19N"]:
        cells, transform, crs = mosaic(folder, zone, metres)
        sites = centres(transform, crs, *cells.shape[1:])
        kept = in_box(sites) & in_zone(sites, zone)
        all_sites.append(sites[kept])
        vectors.append(cells.reshape(64, -1).T[kept])
    assert_rows(db.frame("t"), np.concatenate(all_sites), np.concatenate(vectors), 2e-5)


def test_only_the_needed_bytes_are_read_and_they_are_stated(db, mirror, folder):
    db.run(fetch(mirror, SMALL))
    [name] = {name for name, *_ in mirror.requests} - {INDEX}
    ranges = [(first, last) for file, first, last in mirror.requests if file == name]
    tiles = sum(last + 1 - first for first, last in ranges if last + 1 - first != 32768)
    stated = float(re.search(r"reading ([\d.]+) kB from 1 file", db.notes)[1]) * 1000
    assert tiles == pytest.approx(stated, rel=0.02)
    [path] = folder.glob(f"*/*/{name}")
    assert sum(last + 1 - first for first, last in ranges) < path.stat().st_size / 4


def test_failures_that_pass_are_tried_again(db, mirror, folder):
    faults = {0: "cut", 2: 503, 5: "drop", 9: 429, 20: "cut", 21: 500, 30: "drop"}
    mirror.fault = lambda _name, _first, number: faults.get(number)
    db.run(fetch(mirror))
    assert len(mirror.requests) > 31
    assert_rows(db.frame("t"), *expected(folder, 2024))


@pytest.mark.parametrize(
    ("fault", "why"),
    [(503, "wait of 3600 s"), (403, "403"), ("no ranges", "byte ranges"), ("zeros", "damaged")],
)
def test_failures_that_last_change_nothing(db, mirror, fault, why):
    rows, _ = db.counts(fetch(mirror, SMALL))
    mirror.retry_after = 3600
    mirror.fault = lambda _name, first, _number: fault if first % 32768 else None
    db.fails(fetch(mirror, BOX + " REPLACE"), "for up to", ".tiff", why)
    assert db.run("SELECT count(*) AS n FROM t") == [{"n": rows}]


def test_the_index_is_cached_and_never_poisoned(db, mirror):
    def downloads(statement=None):
        mirror.requests.clear()
        db.run(statement or fetch(mirror, SMALL))
        return sum(name == INDEX for name, *_ in mirror.requests)

    mirror.fault = lambda _name, _first, number: "cut" if number == 0 else 403
    db.fails(fetch(mirror, SMALL), INDEX)
    mirror.fault = lambda *_: "zeros"
    db.fails(fetch(mirror, SMALL), INDEX, "damaged")
    assert list((db.folder / "cache").iterdir()) == []
    mirror.fault = lambda *_: None
    assert [downloads(), downloads()] == [1, 0]
    [copy] = (db.folder / "cache").iterdir()
    copy.write_bytes(copy.read_bytes()[:-100])
    assert [downloads(), downloads()] == [1, 0]
    os.utime(copy, (0, 0))
    mirror.fault = lambda name, *_: 403 if name == INDEX else None
    assert downloads() == 1
    assert "older copy" in db.notes
    mirror.fault = lambda *_: None
    assert [downloads(), downloads()] == [1, 0]
    db.fails(fetch(mirror, SMALL, "YEARS 2025"), "2025", "2023 and 2024")
    assert [name for name, *_ in mirror.requests].count(INDEX) == 1


def test_enormous_and_empty_requests_are_refused(db, mirror):
    db.fails(fetch(mirror, "WITHIN BOX(-125, 24, -66, 50)"), "max_rows", "resolution")
    assert {name for name, *_ in mirror.requests} == {INDEX}
    # With the limit raised, it goes on to files that the server lacks.
    db.fails(fetch(mirror, "WITHIN BOX(-125, 24, -66, 50)", options=", max_rows = 1e15"), "404")
    db.fails(fetch(mirror, options=", max_rows = 1000"), "max_rows")
    db.fails(fetch(mirror, options=", max_gb = 0.0001"), "max_gb")
    assert all(first % 32768 == 0 for _, first, _ in mirror.requests)
    db.fails(fetch(mirror, "WITHIN BOX(-40, 30, -39, 31)"), "no pixel")
    db.fails(fetch(mirror, "WITHIN BOX(-100.51, 40.5, -100.5, 40.51)"), "absent", "404")
    db.fails(fetch(mirror, options=", resolution = 25"), "multiple of 10")
    assert not (db.folder / "db").exists()


def test_a_folder_needs_no_index_and_its_files_import_without_duplicates(db, folder):
    shutil.copytree(folder / "2024", db.folder / "some" / "2024")
    db.run(fetch("some"))
    assert_rows(db.frame("t"), *expected(folder, 2024))
    db.run("IMPORT 'some' INTO whole OPTIONS (index = false)")
    assert_rows(db.frame("whole", BOX), *expected(folder, 2024))


def write_plots(db):
    rng = np.random.default_rng(0)
    lon, lat = rng.uniform(-72.004, -71.996, 60), rng.uniform(43.696, 43.704, 60)
    rows = [f"{i:03},{lat[i]},{lon[i]},{YEARS[i % 2]},{i / 4}" for i in range(60)]
    more = ["sea,30,-40,2023,1", "lost,,,2024,2"]
    (db.folder / "plots.csv").write_text(
        "\n".join(["plot,Latitude,Longitude,year,ph", *rows, *more])
    )
    return lon, lat


def at_points(folder, year, lon, lat):
    found = np.full((len(lon), 64), np.nan)
    for path in folder.glob(f"{year}/*/*.tiff"):
        with rasterio.open(path) as file:
            xy = Transformer.from_crs(4326, file.crs, always_xy=True).transform(lon, lat)
            values = decode(np.array(list(file.sample(np.column_stack(xy)))))
        own = in_zone(np.c_[lon, lat], path.parent.name) & ~np.isnan(values[:, 0])
        found[own] = values[own]
    return found


def test_points_keep_their_columns(db, mirror, folder):
    lon, lat = write_plots(db)
    imported, skipped = db.counts(fetch(mirror, "AT 'plots.csv'", "YEARS 2023 TO 2024"))
    assert imported + skipped == 124
    assert skipped > 4
    for year in YEARS:
        frame = db.frame("t", f"year = {year}")
        assert_rows(frame, np.c_[lon, lat], at_points(folder, year, lon, lat))
        numbers = frame["plot"].astype(int)
        assert list(frame["plot"].str.len().unique()) == [3]
        assert list(frame.ph) == list(numbers / 4)
        assert list(frame.year_in_file) == [YEARS[number % 2] for number in numbers]
    db.run(fetch(mirror, "AT 'plots.csv' REPLACE", ""))
    for nth, year in enumerate(YEARS):
        own = lon[nth::2], lat[nth::2]
        frame = db.frame("t", f"year = {year}")
        assert_rows(frame, np.column_stack(own), at_points(folder, year, *own))


def test_points_as_x_and_y_or_as_shapes(db, folder):
    site = np.array([[-72.002, 43.703]])
    (db.folder / "xy.csv").write_text("x,y\n-72.002,43.703\n")
    (db.folder / "shape.csv").write_text(f'wkt\n"{shapely.Point(site).buffer(1e-4, 1)}"\n')
    for name in ["xy.csv", "shape.csv"]:
        db.run(fetch(folder, f"AT '{name}' REPLACE"))
        assert_rows(db.frame("t"), site, at_points(folder, 2024, *site.T))


def test_replace_with_no_data_keeps_the_rows(db, folder):
    db.run(fetch(folder, SMALL))
    before = db.frame("t")

    tile = min(folder.glob("2024/18N/*.tiff"))
    sites, codes = pixels(tile)
    gaps = sites[(codes[:, 0] == -128) & in_zone(sites, "18N")]
    np.savetxt(db.folder / "gaps.csv", gaps, delimiter=",", header="lon,lat", comments="")
    db.fails(fetch(folder, "AT 'gaps.csv' REPLACE"), "t keeps its rows")

    write(db.folder / "blank.tif", np.full((64, 4, 4), -128, np.int8), names=AXES)
    db.fails("IMPORT 'blank.tif' INTO t REPLACE", "16 pixels with no data", "t keeps its rows")
    assert db.frame("t").equals(before)


def test_points_at_a_pooled_resolution(db, folder):
    write_plots(db)
    db.run(fetch(folder, "AT 'plots.csv'", options=", resolution = 110"))
    frame = db.frame("t")
    assert len(frame) == 60
    for zone in ["18N", "19N"]:
        cells, transform, crs = mosaic(folder, zone, 110)
        own = frame[in_zone(frame[["lon", "lat"]].to_numpy(), zone)]
        xy = Transformer.from_crs(4326, crs, always_xy=True).transform(own.lon, own.lat)
        columns, rows = np.floor(~transform @ tuple(map(np.array, xy))).astype(int)
        np.testing.assert_allclose(own[AXES], cells[:, rows, columns].T, atol=2e-5)


def test_two_zones_export_as_one_raster_without_a_seam(db, folder):
    db.run(fetch(folder, "WITHIN BOX(-72.004, 43.702, -71.998, 43.706)"))
    db.run("EXPORT (SELECT lon, lat, A05 FROM t) TO 'a.tif'")
    assert "resampled to EPSG:32618" in db.notes
    sites, values = pixels(db.folder / "a.tif")
    inner = shapely.intersects_xy(shapely.box(-72.0038, 43.7022, -71.9982, 43.7058), sites)
    clear = inner & (abs(sites[:, 0] + 72) > 1e-4)
    wanted = at_points(folder, 2024, *sites[clear].T)[:, 5]
    np.testing.assert_allclose(values[clear, 0], wanted, atol=1e-7)
    assert np.isfinite(values[inner]).all()
