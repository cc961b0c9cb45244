"""The explorer's tiles, against GDAL, Shapely and SciPy."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from pyproj import Transformer
from rasterio.transform import Affine
from rasters import Db, decode, random_codes, write
from scipy.spatial import cKDTree
from sklearn.decomposition import PCA

from explorer import Explorer, Refused

HALF_WORLD = np.pi * 6378137
TO_METRES = Transformer.from_crs(4326, 3857, always_xy=True)

# Near the edge of its zone and far north, so that the pixels are turned by over two degrees.
SIDE, CRS, TRANSFORM = 330, 32633, Affine(10, 0, 340_000, 0, -10, 7_000_000)
CODES = random_codes(0, SIDE, SIDE)


def tile_of(lon, lat, zoom):
    x, y = TO_METRES.transform(lon, lat)
    return zoom, *(int((1 + metres / HALF_WORLD) / 2 * 2**zoom) for metres in (x, -y))


def centres(zoom, x, y, crs):
    """The coordinates of a tile's pixels."""
    rows, columns = np.indices((256, 256)) + 0.5
    size = 2 * HALF_WORLD / 256 / 2**zoom
    metres = (256 * x + columns) * size - HALF_WORLD, HALF_WORLD - (256 * y + rows) * size
    return Transformer.from_crs(3857, crs, always_xy=True).transform(*metres)


def scene_point(column, row):
    return Transformer.from_crs(CRS, 4326, always_xy=True).transform(*TRANSFORM @ (column, row))


def scene_values(tile, values):
    """A tile of a raster on the scene's grid, and which pixels are clear of its cells' edges."""
    position = np.array(~TRANSFORM @ centres(*tile, CRS))
    column, row = np.floor(position).astype(int)
    inside = (position >= 0).all(axis=0) & (position < SIDE).all(axis=0)
    expected = np.where(inside, values[row % SIDE, column % SIDE], np.nan)
    return expected, (np.abs(position - np.round(position)) > 0.08).all(axis=0)


@pytest.fixture(scope="module")
def tables():
    rng = np.random.default_rng(0)
    lon, lat = np.meshgrid(np.arange(-179, 180, 2.0), np.arange(-69, 70, 2.0))
    grid = pd.DataFrame({"lon": lon.ravel(), "lat": lat.ravel(), "v": np.arange(lon.size)})
    years = pd.concat([grid.assign(year=2023), grid.assign(year=2020, v=-1)])

    towns = rng.uniform([10, 45], [14, 48], (30, 2))
    lon, lat = (towns[rng.integers(30, size=3000)] + rng.normal(0, 0.1, (3000, 2))).T
    uneven = pd.DataFrame({"lon": lon, "lat": lat, "v": np.arange(3000)})

    ring = shapely.box(0, 0, 4, 4) - shapely.Point(2, 2).buffer(1)
    islands = shapely.box(5, 0, 6, 1) | shapely.Polygon([(5, 2), (7, 2.5), (5.5, 4)])
    shapes = [shapely.box(0.2, 0.2, 0.8, 0.8), ring, islands]
    fields = gpd.GeoDataFrame({"crop": ["plot10", "plot9", None]}, geometry=shapes, crs=4326)

    # New Hampshire's counties, at rough centres.
    counties = pd.DataFrame({"fips": [str(33001 + 2 * county) for county in range(10)]})
    counties["lon"] = [-71.4, -71.2, -72.2, -71.3, -71.8, -71.7, -71.7, -71.1, -71.0, -72.2]
    counties["lat"] = [43.5, 43.9, 42.9, 44.7, 43.9, 42.9, 43.3, 43.0, 43.3, 43.4]
    return {"years": years, "uneven": uneven, "fields": fields, "counties": counties}


@pytest.fixture(scope="module")
def explorer(tmp_path_factory, tables):
    db = Db(tmp_path_factory.mktemp("tiles"))
    write(db.folder / "px.tif", CODES, f"EPSG:{CRS}", TRANSFORM, nodata=-128)
    db.run("IMPORT 'px.tif' INTO px")
    for name, frame in tables.items():
        frame.to_parquet(db.folder / f"{name}.parquet", index=False)
        db.run(f"IMPORT '{name}.parquet' INTO {name}")
    with Explorer(db.folder / "db") as explorer:
        yield explorer


@pytest.mark.parametrize("order", ["", "ORDER BY A01 LIMIT 1000000"])
@pytest.mark.parametrize(("zoom", "at"), [(15, (0, 0)), (17, (SIDE, 100)), (20, (50, 50))])
def test_pixels_fill_their_cells_and_no_more(explorer, order, zoom, at):
    layer = explorer.call("layer", statement=f"SELECT lon, lat, A07 FROM px {order}")
    assert layer["sites"] == SIDE**2
    tile = tile_of(*scene_point(*at), zoom)
    expected, is_clear = scene_values(tile, decode(CODES[7]))
    assert np.isfinite(expected[is_clear]).any()
    drawn = explorer.tile(layer["id"], 0, *tile)
    np.testing.assert_allclose(drawn[is_clear], expected[is_clear], atol=1e-6)


def test_from_afar_a_scene_has_no_holes_and_is_never_lost(explorer):
    layer = explorer.call("layer", statement="SELECT lon, lat, A07 FROM px")
    for zoom in [11, 12, 13]:
        tile = tile_of(*scene_point(SIDE / 2, SIDE / 2), zoom)
        expected, _ = scene_values(tile, np.ones((SIDE, SIDE)))
        assert np.isfinite(explorer.tile(layer["id"], 0, *tile)[expected == 1]).all()
    assert np.isfinite(explorer.tile(layer["id"], 0, 0, 0, 0)).sum() in (1, 2)
    assert explorer.tile(layer["id"], 0, 3, 0, 0) is None


def test_some_of_a_rasters_pixels_keep_their_size(explorer):
    layer = explorer.call("layer", statement="SELECT lon, lat, A07 FROM px WHERE A07 > 0")
    tile = tile_of(*scene_point(100, 100), 18)
    expected, is_clear = scene_values(tile, np.where(CODES[7] > 0, decode(CODES[7]), np.nan))
    drawn = explorer.tile(layer["id"], 0, *tile)
    np.testing.assert_allclose(drawn[is_clear], expected[is_clear], atol=1e-6)


def test_each_similarity_map_has_its_own_values_and_a_click_finds_its_site(explorer):
    vectors = decode(CODES) / np.linalg.norm(decode(CODES), axis=0)
    for column, row in [(30, 40), (33, 41)]:
        lon, lat = scene_point(column + 0.5, row + 0.5)
        search = f"SELECT lon, lat, similarity FROM px SIMILAR TO POINT({lon}, {lat}) LIMIT ALL"
        layer = explorer.call("layer", statement=search)
        tile = tile_of(lon, lat, 16)
        cosines = np.einsum("a,arc->rc", vectors[:, row, column], vectors)
        expected, is_clear = scene_values(tile, cosines)
        drawn = explorer.tile(layer["id"], 0, *tile)
        np.testing.assert_allclose(drawn[is_clear], expected[is_clear], atol=1e-5)
        legend = layer["bands"][0]["legend"]
        assert [legend["min"], legend["high"]] == pytest.approx([cosines.min(), 1], abs=1e-5)

        beside = scene_point(column + 0.8, row + 0.3)
        site = explorer.call("site", layer=layer["id"], lon=beside[0], lat=beside[1], zoom=18)
        assert [site["lon"], site["lat"]] == pytest.approx([lon, lat], abs=1e-8)
        assert site["values"] == pytest.approx([1])
    assert explorer.call("site", layer=layer["id"], lon=0, lat=0, zoom=10) is None


def test_components_are_red_green_and_blue(explorer):
    layer = explorer.call("layer", statement="SELECT lon, lat, PC1, PC2, PC3 FROM px")
    tile = tile_of(*scene_point(150, 150), 17)
    drawn = explorer.tile(layer["id"], 0, *tile).view(np.uint8).reshape(256, 256, 4)
    scores = PCA(3, svd_solver="covariance_eigh").fit_transform(decode(CODES).reshape(64, -1).T)
    for channel in range(3):
        expected, is_clear = scene_values(tile, scores[:, channel].reshape(SIDE, SIDE))
        assert np.corrcoef(drawn[is_clear, channel], expected[is_clear])[0, 1] > 0.99


def test_layers_that_are_compared_share_their_colours(explorer):
    statement = "SELECT lon, lat, lon + {0} AS PC1, lat AS PC2, v AS PC3 FROM years"
    first = explorer.call("layer", statement=statement.format(500))["id"]
    shifted = explorer.call("layer", statement=statement.format(504), colours_of=first)["id"]
    own = explorer.call("layer", statement=statement.format(504))["id"]
    red = [explorer.tile(id, 0, 2, 1, 1).view(np.uint8)[:, ::4] for id in (first, shifted, own)]
    assert (red[0] == red[2]).all() and (red[1] > red[0]).all()


def test_a_grid_of_degrees_shows_each_cells_latest_year_round_the_world(explorer, tables):
    layer = explorer.call("layer", statement="SELECT * FROM years ORDER BY year DESC LIMIT 1000000")
    assert layer["sites"] == len(tables["years"]) / 2
    for tile in [(0, 0, 0), (3, 7, 2), (6, 0, 20)]:
        lon, lat = centres(*tile, 4326)
        position = np.array([lon + 180, lat + 70]) / 2
        column, row = np.floor(position)
        is_clear = (np.abs(position - np.round(position)) > 0.04).all(axis=0)
        is_clear &= np.abs(np.abs(lat) - 70) > 1
        expected = np.where(np.abs(lat) < 70, row * 180 + column, np.nan)
        drawn = explorer.tile(layer["id"], 0, *tile)
        np.testing.assert_array_equal(drawn[is_clear], expected[is_clear])


def test_a_change_map_has_each_sites_own_change_and_percentile(tmp_path):
    db = Db(tmp_path)
    for year in [2020, 2021]:
        write(tmp_path / "px.tif", random_codes(year, 20, 20), f"EPSG:{CRS}", TRANSFORM)
        db.run(f"IMPORT 'px.tif' INTO px OPTIONS (year = {year})")
    rows = db.run("SELECT lon, lat, change, percentile FROM (CHANGE FROM px BETWEEN 2020 AND 2021)")

    with Explorer(tmp_path / "db") as explorer:
        for column in ["change", "percentile"]:
            statement = f"SELECT lon, lat, {column} FROM (CHANGE FROM px BETWEEN 2020 AND 2021)"
            layer = explorer.call("layer", statement=statement)["id"]
            for row in rows[::40]:
                site = explorer.call("site", layer=layer, lon=row["lon"], lat=row["lat"], zoom=18)
                assert site["values"] == pytest.approx([row[column]])


def test_uneven_sites_fill_the_ground_nearest_to_them(explorer, tables):
    sites = tables["uneven"]
    layer = explorer.call("layer", statement="SELECT * FROM uneven")
    tile = tile_of(sites.lon[0], sites.lat[0], 9)
    drawn = explorer.tile(layer["id"], 0, *tile).ravel()
    tree = cKDTree(np.column_stack(TO_METRES.transform(sites.lon, sites.lat)))
    metres, nearest = tree.query(np.column_stack([axis.ravel() for axis in centres(*tile, 3857)]))
    is_drawn = np.isfinite(drawn)
    assert (drawn == nearest)[is_drawn].mean() > 0.9
    assert is_drawn[metres < 400].all() and not is_drawn[metres > 15_000].any()


def test_polygons_are_filled_with_their_holes_and_the_smaller_on_top(explorer, tables):
    layer = explorer.call("layer", statement="SELECT lon, lat, crop FROM fields")
    assert [entry["name"] for entry in layer["bands"][0]["legend"]["classes"]] == [
        "plot9",
        "plot10",
    ]
    for tile in [tile_of(1, 1, 5), tile_of(0.5, 0.5, 8)]:
        lon, lat = centres(*tile, 4326)
        shapes = tables["fields"].geometry
        inside = [shapely.contains_xy(shape, lon, lat) for shape in shapes]
        expected = np.select(inside, [1, 0, -np.inf], np.nan)
        edges = shapely.union_all(shapes.boundary).buffer(0.005)
        is_clear = ~shapely.contains_xy(edges, lon, lat)
        drawn = explorer.tile(layer["id"], 0, *tile)
        np.testing.assert_array_equal(drawn[is_clear], expected[is_clear])


def test_counties_fill_their_outlines(explorer):
    layer = explorer.call("layer", statement="SELECT lon, lat, fips::integer AS code FROM counties")

    def code_at(lon, lat):
        site = explorer.call("site", layer=layer["id"], lon=lon, lat=lat, zoom=13)
        return site and int(site["values"][0])

    # Hanover is in Grafton County, though Sullivan's centre is nearer. Across the river is Vermont.
    assert code_at(-72.28, 43.70) == 33009
    assert code_at(-72.34, 43.38) == 33019
    assert code_at(-72.36, 43.72) is None


def test_counties_keep_their_outlines_in_each_year_and_after_any_other_map(tmp_path, tables):
    counties = tables["counties"]
    moved = [counties.assign(year=year, lon=counties.lon + year % 2 / 1e3) for year in (2023, 2024)]
    pd.concat(moved).to_parquet(tmp_path / "counties.parquet")
    Db(tmp_path).run("IMPORT 'counties.parquet' INTO counties")
    with Explorer(tmp_path / "db") as explorer:
        for year in (2023, 2024):
            for lon, is_dotted in [("lon + 0.0 AS lon", True), ("lon", False)]:
                statement = f"SELECT {lon}, lat FROM counties WHERE year = {year}"
                assert explorer.call("layer", statement=statement)["dotted"] == is_dotted


def test_very_many_sites_reach_as_far_as_their_own_part_needs(tmp_path):
    rng = np.random.default_rng(0)
    dense, sparse = rng.uniform(0, 0.1, (2, 160_000)), rng.uniform(3, 8, (2, 50_000))
    lon, lat = np.hstack([dense, sparse])
    pd.DataFrame({"lon": lon, "lat": lat}).to_parquet(tmp_path / "t.parquet")
    Db(tmp_path).run("IMPORT 't.parquet' INTO t")
    with Explorer(tmp_path / "db") as explorer:
        layer = explorer.call("layer", statement="SELECT lon, lat FROM t")["id"]
        assert np.isfinite(explorer.tile(layer, 0, *tile_of(5, 5, 11))).mean() > 0.9
        assert explorer.tile(layer, 0, *tile_of(0.05, -0.006, 17)) is None


def test_a_click_gives_no_digit_that_it_does_not_know(explorer):
    statement = "SELECT 1 AS lon, 1 AS lat, 39538223.0 AS people, 1234567.0 AS homes"
    layer = explorer.call("layer", statement=statement)["id"]
    site = explorer.call("site", layer=layer, lon=1, lat=1, zoom=5)
    assert site["values"] == ["about 3.95382e7", 1234567]


def test_few_sites_are_dots_and_those_with_no_place_are_left_out(explorer):
    rows = "(179, 50, 'a'), (-178, 52, 'b'), (NULL, 1, 'c'), (500000, 4000000, 'd')"
    layer = explorer.call("layer", statement=f"SELECT * FROM (VALUES {rows}) v (lon, lat, kind)")
    assert (layer["sites"], layer["bounds"], layer["dotted"]) == (2, [179, 50, 182, 52], True)
    drawn = explorer.tile(layer["id"], 0, *tile_of(179, 50, 4))
    assert 60 < (drawn == 0).sum() == np.isfinite(drawn).sum() < 130

    nothing = explorer.call("layer", statement="SELECT * FROM uneven WHERE v < 0")
    assert (nothing["sites"], nothing["bounds"]) == (0, None)
    assert explorer.tile(nothing["id"], 0, 0, 0, 0) is None


def test_a_column_of_names_is_not_taken_for_classes(explorer):
    layer = explorer.call("layer", statement="SELECT lon, lat, 'n' || v AS kind, v FROM uneven")
    assert [band["name"] for band in layer["bands"]] == ["v"]
    assert "kind is not mapped" in layer["notes"][0]


def test_old_layers_are_dropped_and_bad_tiles_are_refused(explorer):
    ids = [
        explorer.call("layer", statement=f"SELECT 1 AS lon, {lat} AS lat")["id"]
        for lat in range(14)
    ]
    with pytest.raises(Refused) as dropped:
        explorer.tile(ids[0], 0, 0, 0, 0)
    assert dropped.value.status == 410
    assert explorer.call("layer", statement="SELECT 1 AS lon, 13 AS lat")["id"] == ids[-1]

    for band, tiles in [
        (1, [[0, 0, 0]]),
        (0, [[1, 2, 0]]),
        (0, [[40, 0, 0]]),
        (0, [[0] * 3] * 129),
    ]:
        with pytest.raises(Refused, match="400"):
            explorer.post("tiles", layer=ids[-1], band=band, tiles=tiles)
    with pytest.raises(Refused, match="needs the columns lon and lat"):
        explorer.call("layer", statement="SELECT v FROM uneven")
