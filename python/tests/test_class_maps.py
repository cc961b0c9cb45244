"""Class maps and cloud-optimised GeoTIFFs, as GDAL reads them."""

import warnings
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from maps import UTM, blobs, import_map, named
from pyproj import CRS
from rasterio.transform import Affine
from rasters import centres, pixels

NAMES = ["wheat", 'a <b> & "c"', "water", "Zoë's &amp;", "maize"]
CODES = np.array([sorted(NAMES).index(name) + 1 for name in NAMES])
CROP = named(NAMES)
MARK = "COMMENT ON COLUMN {} IS 'classes' OPTIONS (role = 'land_cover')"


def as_gdal_sees_it(path):
    """GDAL's own description of a raster's bands, which has what rasterio does not show."""
    rasterio.shutil.copy(path, path.with_suffix(".vrt"), driver="VRT")
    return ElementTree.parse(path.with_suffix(".vrt")).findall("VRTRasterBand")


def categories(band):
    return [category.text for category in band.iter("Category")]


def assert_cloud_optimised(path):
    """Directories, and then framed tiles from the smallest overview to the full resolution."""
    with rasterio.open(path) as file:
        assert file.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        levels = [None, *range(len(file.overviews(1)))]

    directories, tiles = [], []
    for level in reversed(levels):
        with rasterio.open(path, overview_level=level) as file:
            directories.append(int(file.get_tag_item("IFD_OFFSET", "TIFF", 1)))
            for band in file.indexes:
                for (row, column), _ in file.block_windows():
                    items = [f"BLOCK_{what}_{column}_{row}" for what in ["OFFSET", "SIZE"]]
                    tiles.append([int(file.get_tag_item(item, "TIFF", band)) for item in items])
    assert directories == sorted(directories, reverse=True)
    assert directories[0] < tiles[0][0]
    assert tiles == sorted(tiles)
    data = path.read_bytes()
    for start, size in tiles:
        end = start + size
        assert int.from_bytes(data[start - 4 : start], "little") == size
        assert data[end - 4 : end] == data[end : end + 4]


def squares(band):
    """The four pixels under each pixel of the next overview."""
    return np.stack([band[::2, ::2], band[::2, 1::2], band[1::2, ::2], band[1::2, 1::2]])


def test_a_class_map(db):
    values = blobs(0, (24, 600), 5).astype(float)
    values[3:9, 250:270] = np.nan
    import_map(db, values)
    db.run(f"EXPORT (SELECT lon, lat, year, {CROP} AS crop FROM px) TO 'out.tif'")
    path = db.folder / "out.tif"
    wanted = np.where(np.isnan(values), 0, CODES[np.nan_to_num(values).astype(int)])

    assert_cloud_optimised(path)
    with rasterio.open(path) as file:
        assert (file.dtypes, file.nodata, file.descriptions) == (("uint8",), 0, ("crop",))
        assert (file.crs, file.transform, file.tags()["year"]) == (CRS(32610), UTM, "2024")
        assert file.overviews(1) == [2, 4]
        np.testing.assert_array_equal(file.read(1), wanted)
        colours = np.array([file.colormap(1)[code] for code in range(6)])
    assert list(colours[:, 3]) == [0] + [255] * 5
    assert min(np.linalg.norm(a - b) for a, b in combinations(colours[1:], 2)) > 50
    [band] = as_gdal_sees_it(path)
    assert categories(band) == [None, *sorted(NAMES)]
    assert [row[1].text for row in band.iter("Row")] == sorted(NAMES)

    # An overview's pixel is one of the commonest under it.
    with rasterio.open(path, overview_level=0) as file:
        counts = np.array([(squares(wanted) == code).sum(0) * (code > 0) for code in range(6)])
        chosen = np.take_along_axis(counts, file.read().astype(int), 0)[0]
    np.testing.assert_array_equal(chosen, counts.max(0))

    # Neither the order of the rows nor the loss of the sidecar matters.
    query = f"SELECT lon, lat, year, {CROP} AS crop FROM px ORDER BY rowid * 7919 % 1009 DESC"
    db.run(f"EXPORT ({query}) TO 'shuffled.tif'")
    assert (db.folder / "shuffled.tif").read_bytes() == path.read_bytes()
    (db.folder / "out.tif.aux.xml").unlink()
    with rasterio.open(path) as file:
        assert [file.tags(1)[f"CLASS_{code}"] for code in CODES] == NAMES


def test_classes_come_back_by_name_from_files_with_different_codes(db):
    import_map(db, blobs(1, (8, 20), 5, size=2))
    for name, where in [("a", "v < 2"), ("b", "v >= 2")]:
        db.run(f"EXPORT (SELECT lon, lat, {CROP} AS crop FROM px WHERE {where}) TO 'm_{name}.tif'")
    db.run("IMPORT 'm_*.tif' INTO px OPTIONS (column = 'crop')")
    assert db.run(f"SELECT count(*) AS n FROM px WHERE crop = {CROP}") == [{"n": 160}]

    db.run("EXPORT (SELECT lon, lat, crop FROM px) TO 'all.tif'")
    with rasterio.open(db.folder / "m_b.tif") as part, rasterio.open(db.folder / "all.tif") as file:
        # Maize and water.
        assert [part.colormap(1)[code] for code in (2, 3)] == [file.colormap(1)[c] for c in (3, 4)]
    db.run("IMPORT 'all.tif' INTO px OPTIONS (column = 'v')")
    rows = db.run("SELECT DISTINCT v, crop FROM px ORDER BY v")
    assert rows == [{"v": code, "crop": name} for code, name in enumerate(sorted(NAMES), 1)]


@pytest.mark.parametrize(
    ("codes", "dtype", "nodata"),
    [
        ([0, 11, 95], "uint8", 255),
        ([1, 11, 255], "uint8", 0),
        ([0, 11, 255], "uint16", 65535),
        ([-1, 11, 70_000], "int32", -(2**31)),
    ],
)
def test_marked_codes_keep_their_values(db, codes, dtype, nodata):
    values = np.choose(blobs(2, (6, 9), 4, size=2), [*codes, np.nan])
    values[0, 0] = values[-1, -1] = codes[0]
    import_map(db, values)
    db.run("CREATE TABLE m AS SELECT lon, lat, CAST(v AS INTEGER) AS v FROM px")
    db.run(f"EXPORT m TO 'plain.tif'; {MARK.format('m.v')}; EXPORT m TO 'out.tif'")
    with rasterio.open(db.folder / "plain.tif") as file:
        np.testing.assert_array_equal(file.read(1), values)
    with rasterio.open(db.folder / "out.tif") as file:
        assert (file.dtypes, file.nodata) == ((dtype,), nodata)
        np.testing.assert_array_equal(file.read(1), np.nan_to_num(values, nan=nodata))
        assert dtype == "int32" or len({file.colormap(1)[code] for code in codes}) == 3
    [band] = as_gdal_sees_it(db.folder / "out.tif")
    assert [int(row[0].text) for row in band.iter("Row")] == codes


def test_classes_beside_other_columns(db):
    values = blobs(3, (20, 30), 5, size=2)
    import_map(db, values)
    columns = f"{CROP} AS crop, v / 8 AS p, 'p' || CAST(rowid AS TEXT) AS id, 'crop' AS variable"
    db.run(f"CREATE TABLE m AS SELECT lon, lat, {columns} FROM px")

    def export(columns):
        db.run(f"EXPORT (SELECT lon, lat, {columns} FROM m) TO 'out.tif'")
        with rasterio.open(db.folder / "out.tif") as file:
            return file.descriptions, file.read()

    names, bands = export("id, variable, crop")
    assert (names, bands.dtype) == (("crop",), "uint8")
    assert "lacks id and variable" in db.notes
    assert export("crop, p")[0] == ("p",)
    assert not (db.folder / "out.tif.aux.xml").exists()
    db.fails("EXPORT (SELECT lon, lat, id FROM m) TO 'out.tif'", "id seldom repeats")

    # Bands of text share their codes.
    _, (first, second) = export("crop, CASE WHEN p > 0.2 THEN crop END AS sure")
    np.testing.assert_array_equal(second, np.where(values > 1, first, 0))

    db.run(MARK.format("m.crop"))
    names, bands = export("crop, p")
    assert (names, bands.dtype) == (("p", "crop"), "float32")
    assert "crop in band 2" in db.notes
    np.testing.assert_array_equal(bands, [values / 8, CODES[values]])
    assert categories(as_gdal_sees_it(db.folder / "out.tif")[1]) == [None, *sorted(NAMES)]


def test_more_classes_than_a_byte_holds(db):
    values = np.arange(900).reshape(30, 30) % 300
    import_map(db, values)
    db.run("EXPORT (SELECT lon, lat, CAST(v + 100 AS TEXT) AS field FROM px) TO 'out.tif'")
    with rasterio.open(db.folder / "out.tif") as file:
        assert file.dtypes == ("uint16",)
        np.testing.assert_array_equal(file.read(1), values + 1)
        colours = file.colormap(1)
    assert len({colours[code] for code in range(1, 301)}) == 300


def test_sidecars_go_with_the_file_they_describe(db):
    import_map(db, blobs(4, (4, 4), 2, size=2))
    db.run(f"EXPORT (SELECT lon, lat, {CROP} AS crop FROM px) TO 'out.tif'")
    (db.folder / "out.tif.ovr").write_text("old")
    db.fails("EXPORT (SELECT lon, lat FROM px) TO 'out.tif'", "no column of numbers")
    assert len(list(db.folder.glob("out.tif*"))) == 3
    db.run("EXPORT (SELECT lon, lat, v FROM px) TO 'out.tif'")
    assert [path.name for path in db.folder.glob("out.tif*")] == ["out.tif"]


def test_floats_off_the_corner_of_their_grid_have_averaged_overviews(db):
    values = np.random.default_rng(5).integers(1, 900, (280, 300)) / 8
    values[20:250] = values[:, 40:240] = values[260:263, 250:255] = np.nan
    values[:4] = values[:, :6] = np.nan
    import_map(db, values)
    db.run("EXPORT (SELECT lon, lat, v, v > 50 AS high FROM px) TO 'out.tif'")
    wanted = values[4:, 6:]

    assert_cloud_optimised(db.folder / "out.tif")
    with rasterio.open(db.folder / "out.tif") as file:
        assert file.transform == UTM @ Affine.translation(6, 4)
        high = np.where(np.isnan(wanted), np.nan, wanted > 50)
        np.testing.assert_array_equal(file.read(), [wanted, high])
    with rasterio.open(db.folder / "out.tif", overview_level=0) as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        np.testing.assert_allclose(file.read(1), np.nanmean(squares(wanted), 0), rtol=1e-6)


def test_far_apart_pixels_make_a_small_file(db):
    for table, shift in [("a", 0), ("b", 20_000)]:
        import_map(
            db, np.full((2, 2), 7.0), transform=UTM @ Affine.translation(shift, shift), table=table
        )
    db.run("IMPORT 'b.tif' INTO a OPTIONS (embedding = 'A*', year = 2024)")
    db.run("EXPORT (SELECT lon, lat, v FROM a) TO 'out.tif'")
    assert (db.folder / "out.tif").stat().st_size < 2e6
    with rasterio.open(db.folder / "out.tif") as file:
        assert file.shape == (20_002, 20_002)
        assert file.read(1, window=((20_000, 20_002), (20_000, 20_002))).sum() == 28
        assert np.isnan(file.read(1, window=((9_000, 9_002), (9_000, 9_002)))).all()


def test_a_second_grid_that_comes_late_loses_no_earlier_row(db):
    # Wide rows fill a chunk soon.
    values = np.arange(100 * 90.0).reshape(100, 90)
    import_map(db, values)
    import_map(db, -np.ones((2, 2)), transform=UTM @ Affine.translation(95.25, 0.25), table="b")
    db.run("IMPORT 'b.tif' INTO px OPTIONS (embedding = 'A*', year = 2024)")
    padding = ", ".join(f"0 AS z{n}" for n in range(94))
    db.run(f"EXPORT (SELECT lon, lat, v, {padding} FROM px ORDER BY v DESC) TO 'out.tif'")
    assert "4 rows are resampled" in db.notes
    with rasterio.open(db.folder / "out.tif") as file:
        band = file.read(1)
    np.testing.assert_array_equal(band[:, :90], values)
    np.testing.assert_array_equal(band[:2, 95:], -np.ones((2, 2)))


def test_scattered_sites_with_rounded_coordinates_are_on_no_grid(db):
    sites = np.random.default_rng(6).uniform(0, 1.2, (3000, 3))
    np.savetxt(db.folder / "s.csv", sites, "%.5f", ",", header="lon,lat,v", comments="")
    db.fails("IMPORT 's.csv' INTO s; EXPORT s TO 'out.tif'", "do not lie on one grid")


@pytest.mark.parametrize(
    ("crs", "is_in_tags"),
    [
        ("+proj=utm +zone=10 +south +ellps=GRS80 +units=m +no_defs", True),
        ("+proj=tmerc +lon_0=-120.5 +k=0.9999 +x_0=200000 +datum=NAD83 +units=us-ft", True),
        (
            "+proj=lcc +lat_0=40 +lon_0=-99 +lat_1=33 +lat_2=45 +x_0=9 +datum=WGS84 +to_meter=0.5",
            True,
        ),
        ("+proj=sinu +R=6371007.181", True),
        ("+proj=moll +lon_0=10 +datum=WGS84", False),
        (CRS("+proj=moll +datum=WGS84").to_wkt("WKT1_ESRI"), False),
    ],
    ids=["utm", "feet", "odd unit", "sphere", "mollweide", "wkt"],
)
def test_any_system_that_imports_can_be_exported(db, crs, is_in_tags):
    import_map(db, np.ones((3, 4)), None, options=f", crs = '{crs}'")
    db.run("EXPORT (SELECT lon, lat, v FROM px) TO 'out.tif'")
    assert (db.folder / "out.tif.aux.xml").exists() != is_in_tags
    found, _ = pixels(db.folder / "out.tif")
    np.testing.assert_allclose(found, centres(UTM, crs, 3, 4), rtol=0, atol=1e-8)
    assert db.counts("IMPORT 'out.tif' INTO px OPTIONS (column = 'back')") == (12, 0)


def test_each_shard_writes_marked_codes_but_no_text(db):
    values = blobs(7, (6, 9), 3, size=2)
    import_map(db, values, options=", region_deg = 1")
    db.fails(f"EXPORT (SELECT lon, lat, {CROP} AS crop FROM px) TO 'a_*.tif'", "its own codes")
    db.fails("EXPORT px TO 'a_*.gpkg' OPTIONS (dissolve = v)", "cut the polygons")
    db.run(f"{MARK.format('px.v')}; EXPORT (SELECT lon, lat, v FROM px) TO 'a_*.tif'")
    [path] = db.folder.glob("a_*.tif")
    with rasterio.open(path) as file:
        assert file.dtypes == ("uint8",)
        np.testing.assert_array_equal(file.read(1), values)
