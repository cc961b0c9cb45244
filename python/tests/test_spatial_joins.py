"""Spatial joins and `area_ha`, against GDAL's rasteriser, Shapely and PROJ."""

import geopandas as gpd
import landql
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from pyproj import Geod, Transformer
from rasterio.features import rasterize
from rasterio.transform import Affine

SIDE = 48
GRIDS = {
    "utm": ("EPSG:32618", Affine(10, 0, 720_000, 0, -10, 4_840_000)),
    "bottom-up": ("EPSG:32733", Affine(10, 0, 300_000, 0, 10, 8_000_000)),
    "degrees": ("EPSG:4326", Affine(1e-4, 0, 10, 0, -1e-4, 60)),
    "mercator": ("EPSG:3857", Affine(20, 0, 1_100_000, 0, -20, 8_400_000)),
    "across 180": ("EPSG:32660", Affine(10, 0, 641_200, 0, -10, 7_211_900)),
}


class Scene:
    """A raster in the table `px`, whose column `cell` numbers its pixels row by row."""

    def __init__(self, folder, grid="utm", years=(2023,), hole=None):
        self.folder, self.db = folder, landql.connect(folder / "db")
        self.crs, self.transform = GRIDS[grid]
        bands = np.random.default_rng(0).normal(size=(9, SIDE, SIDE)).astype("float32")
        bands[8] = np.arange(SIDE * SIDE).reshape(SIDE, SIDE)
        if hole:
            bands[:8, hole, hole] = np.nan
        for year in years:
            path = folder / f"scene_{year}.tif"
            shape = {"width": SIDE, "height": SIDE, "count": 9, "dtype": "float32"}
            with rasterio.open(path, "w", crs=self.crs, transform=self.transform, **shape) as out:
                out.write(bands)
                out.descriptions = [f"A{axis:02}" for axis in range(8)] + ["cell"]
            self.db.sql(f"IMPORT '{path}' INTO px")

    def placed(self, shapes):
        """Shapes in columns and rows, in the raster's own system."""
        a, b, c, d, e, f = self.transform[:6]
        return gpd.GeoSeries(shapes, crs=self.crs).affine_transform([a, b, d, e, c, f])

    def add(self, table, shapes, **columns):
        frame = gpd.GeoDataFrame({"id": range(len(shapes))} | columns, geometry=self.placed(shapes))
        frame.to_parquet(self.folder / "labels.parquet")
        self.db.sql(f"IMPORT '{self.folder / 'labels.parquet'}' INTO {table}")

    def frame(self, query):
        rows = self.db.sql(query)
        frame = rows.to_pandas()
        self.notes = " ".join(rows.notes)
        return frame

    def pairs(self, source):
        frame = self.frame(f"SELECT id, cell FROM {source}").fillna(-1).astype(int)
        return sorted(zip(frame.id, frame.cell, strict=True))

    def burnt(self, shapes):
        pairs = []
        for index, shape in enumerate(self.placed(shapes)):
            mask = rasterize([shape], (SIDE, SIDE), transform=self.transform)
            pairs += [(index, cell) for cell in np.flatnonzero(mask)]
        return pairs

    def centres(self):
        rows, columns = np.divmod(np.arange(SIDE * SIDE), SIDE)
        return self.placed(shapely.points(columns + 0.5, rows + 0.5))


def star(rng, centre, radius):
    angles = np.sort(rng.uniform(0, 2 * np.pi, 25))
    radii = radius * rng.uniform(0.5, 1, 25)
    return shapely.Polygon(centre + radii[:, None] * np.c_[np.cos(angles), np.sin(angles)])


def awkward_shapes():
    """They overlap, overhang the raster, and have holes and several parts."""
    rng = np.random.default_rng(1)
    shapes = [star(rng, rng.uniform(-3, SIDE + 3, 2), rng.uniform(0.3, 9)) for _ in range(40)]
    shapes.append(star(rng, [24, 24], 22).difference(star(rng, [24, 24], 9)))
    shapes.append(shapely.MultiPolygon([star(rng, [8, 8], 5), star(rng, [40, 30], 6)]))
    return [*shapes, shapely.box(9.6, 9.6, 10.4, 10.4)]


@pytest.mark.parametrize("grid", GRIDS)
def test_within_burns_the_pixels_that_gdal_does(tmp_path, grid):
    scene, shapes = Scene(tmp_path, grid), awkward_shapes()
    scene.add("fields", shapes)
    expected = scene.burnt(shapes)
    assert len(expected) > 1500

    assert scene.pairs("px JOIN fields ON px WITHIN fields") == expected
    assert "polygons of fields share" in scene.notes
    assert scene.pairs("fields JOIN px ON px WITHIN fields") == expected
    shuffled = "(SELECT * FROM px ORDER BY A03) p JOIN fields f ON p WITHIN f"
    assert scene.pairs(shuffled) == expected

    bare = set(range(SIDE * SIDE)) - {cell for _, cell in expected}
    kept = sorted(expected + [(-1, cell) for cell in bare])
    assert scene.pairs("px LEFT JOIN fields ON px WITHIN fields") == kept
    empty = set(range(len(shapes))) - {index for index, _ in expected}
    kept = sorted(expected + [(index, -1) for index in empty])
    assert empty and scene.pairs("fields LEFT JOIN px ON px WITHIN fields") == kept


@pytest.mark.parametrize("grid", ["utm", "degrees"])
def test_neighbours_drawn_through_centres_share_no_pixel(tmp_path, grid):
    scene = Scene(tmp_path, grid)
    corners = np.arange(0.5, 40, 8)
    squares = [shapely.box(x, y, x + 8, y + 8) for x in corners for y in corners]
    scene.add("fields", squares)

    pairs = scene.pairs("px JOIN fields ON px WITHIN fields")
    assert np.bincount([index for index, _ in pairs]).tolist() == [64] * 25
    assert len({cell for _, cell in pairs}) == len(pairs)
    # GDAL gives a centre on a vertical edge to the polygon on its left.
    assert [cell for index, cell in pairs if index == 0][:8] == list(range(1, 9))


@pytest.mark.parametrize("grid", ["utm", "degrees", "mercator"])
@pytest.mark.parametrize("metres", [-12.5, 25])
def test_a_buffer_is_in_metres_on_the_ground(tmp_path, grid, metres):
    scene, shapes = Scene(tmp_path, grid), awkward_shapes()
    if metres > 0:
        shapes += [shapely.Point(20.2, 3.3), shapely.LineString([(3, 44), (30, 40.5), (41, 47)])]
    scene.add("fields", shapes)
    found = set(scene.pairs(f"px JOIN fields ON px WITHIN fields BUFFER {metres} M"))

    local = scene.crs if grid == "utm" else "+proj=aeqd +lon_0=10 +lat_0=60"
    centres = scene.centres().to_crs(local).values
    for index, shape in enumerate(scene.placed(shapes).to_crs(local)):
        inside = shapely.contains(shape, centres) & (shape.area > 0)
        edge = shapely.distance(shape.boundary if shape.area else shape, centres)
        beyond = np.where(inside, -edge, edge) - metres
        taken = np.array([(index, cell) in found for cell in range(SIDE * SIDE)])
        is_clear = abs(beyond) > 0.01
        assert (taken == (beyond < 0))[is_clear].all()
    assert len(found) > 300


def test_polygons_without_pixels_are_reported(tmp_path):
    scene = Scene(tmp_path)
    shapes = [shapely.box(2, 2, 6, 6), shapely.box(9.6, 9.6, 10.4, 10.4), shapely.box(90, 0, 99, 9)]
    scene.add("fields", [*shapes, shapely.box(20, 20, 24, 24)], year=[2023, 2023, 2023, 2019])

    assert len(scene.pairs("px JOIN fields ON px WITHIN fields")) == 16
    for reason in ["too small to hold", "outside px", "of another year"]:
        assert f"1 polygon of fields has no pixel, being {reason}" in scene.notes


def test_years_match_unless_the_query_says_otherwise(tmp_path):
    scene = Scene(tmp_path, years=(2022, 2023))
    squares = [shapely.box(x, 0, x + 1, 1) for x in range(3)]
    scene.add("fields", squares, year=pd.array([2022, 2023, None], "Int64"))

    def years(rest, source="px JOIN fields"):
        query = f"SELECT id, year FROM {source} ON px WITHIN fields {rest} ORDER BY 1, 2"
        return scene.frame(query).values.tolist()

    assert years("") == years("", "fields JOIN px") == [[0, 2022], [1, 2023], [2, 2022], [2, 2023]]
    assert len(years("ANY YEAR")) == 6
    assert years("AND px.year = fields.year + 1") == [[0, 2023]]
    assert years("WHERE px.year < fields.year") == [[1, 2022]]
    assert years("WHERE year = 2023") == [[1, 2023], [2, 2023]]
    assert years("WHERE px.year = 2022 OR fields.year = 2022") == [[0, 2022], [2, 2022]]

    scene.add("plots", [shapely.Point(0.5, 0.5)])
    later = "LEFT JOIN (SELECT lon, lat FROM plots) p ON px NEAREST p WITHIN 9 M"
    assert years(f"{later} WHERE px.year < fields.year") == [[1, 2022]]

    scene.db.sql("ALTER TABLE fields DROP COLUMN year")
    assert len(years("")) == 6 and "the pixels of all 2 years" in scene.notes
    assert len(years("WHERE year = 2022")) == 3 and not scene.notes


def test_plots_may_have_their_year_from_another_table(tmp_path):
    scene = Scene(tmp_path, years=(2022, 2023))
    scene.add("plots", shapely.points([(0.5, 0.5), (3.5, 0.5)]))
    scene.db.insert("visits", pd.DataFrame({"id": [0, 1], "year": [2023, 2022]}))

    join = "plots JOIN visits USING (id) JOIN px ON px NEAREST plots"
    rows = scene.frame(f"SELECT id, cell, year FROM {join} ORDER BY id")
    assert rows.values.tolist() == [[0, 0, 2023], [1, 3, 2022]]
    assert scene.frame(f"SELECT id FROM {join} SIMILAR TO ROWS (cell = 3) LIMIT 1").id[0] == 1


def test_after_two_joins_the_centres_are_those_of_the_smaller_polygons(tmp_path):
    scene = Scene(tmp_path)
    corners = range(1, 40, 8)
    scene.add("fields", [shapely.box(x, y, x + 4, y + 4) for x in corners for y in corners])
    # Their border runs through a column of fields.
    scene.add("zones", [shapely.box(0, 0, 19, SIDE), shapely.box(19, 0, SIDE, SIDE)])
    scene.db.sql("CREATE TABLE clip AS SELECT px.* FROM px JOIN zones ON px WITHIN zones")

    fields, zones = "JOIN fields ON px WITHIN fields", "JOIN zones ON px WITHIN zones"
    for join in [f"px {fields} {zones}", f"px {zones} {fields}", f"clip px {fields}"]:
        rows = scene.frame(f"SELECT DISTINCT fields.id, polygon_lon, polygon_lat FROM {join}")
        assert len(rows) == 25 == len(rows.drop_duplicates(["polygon_lon", "polygon_lat"]))
        west = rows.polygon_lon.min()
        picked = scene.db.sql(f"SELECT count(*) FROM {join} WHERE polygon_lon = {west}")
        assert picked.to_pandas().values[0, 0] == 16


def test_the_joins_place_and_embedding_are_the_pixels(tmp_path):
    scene = Scene(tmp_path)
    scene.add("fields", [shapely.box(2, 2, 6, 5)], area_ha=[99.0])
    own = scene.frame("SELECT lon, lat, A01, rowid FROM px WHERE cell = 98")

    for source in ["px JOIN fields", "fields JOIN px"]:
        join = f"{source} ON px WITHIN fields"
        scene.db.sql(f"CREATE OR REPLACE TABLE t AS SELECT * FROM {join}")
        assert scene.frame(f"SELECT lon, lat, A01, rowid FROM {join} WHERE cell = 98").equals(own)
        assert scene.frame("SELECT lon, lat, A01 FROM t WHERE cell = 98").equals(own.iloc[:, :3])
        best = scene.frame(f"SELECT cell FROM {join} SIMILAR TO ROWS (cell = 99) LIMIT 1")
        assert best.cell[0] == 99

        areas = scene.frame(f"SELECT sum(area_ha) AS px, max(fields.area_ha) AS own FROM {join}")
        assert areas.values[0] == pytest.approx([0.12, 99], rel=1e-3)
        with_shapes = f"(SELECT lon, lat, geometry FROM {join})"
        assert scene.frame(f"SELECT sum(area_ha) FROM {with_shapes}").values[0, 0] == areas.px[0]
        centres = scene.frame("SELECT DISTINCT polygon_lon, polygon_lat FROM t")
        assert centres.values == pytest.approx(scene.frame("SELECT lon, lat FROM fields").values)


@pytest.mark.parametrize("grid", GRIDS)
def test_each_plot_takes_its_own_pixel_or_none(tmp_path, grid):
    scene = Scene(tmp_path, grid, years=(2022, 2023), hole=slice(10, 20))
    places = np.random.default_rng(2).uniform(-2, SIDE + 2, (400, 2))
    scene.add("plots", shapely.points(places))

    columns, rows = np.floor(places).astype(int).T
    in_hole = (np.minimum(columns, rows) >= 10) & (np.maximum(columns, rows) < 20)
    has_pixel = (places >= 0).all(1) & (places < SIDE).all(1) & ~in_hole
    cells = np.where(has_pixel, rows * SIDE + columns, -1)
    expected = [(index, cell) for index, cell in enumerate(cells) if cell >= 0]

    assert scene.pairs("px JOIN plots ON px NEAREST plots") == sorted(2 * expected)
    assert "being outside px" in scene.notes and "no data" in scene.notes
    kept = scene.pairs("plots LEFT JOIN px ON px NEAREST plots AND px.year = 2023")
    assert kept == list(enumerate(cells))
    assert len(scene.pairs("px LEFT JOIN plots ON px NEAREST plots WHERE id IS NULL")) == 2 * (
        SIDE * SIDE - 100 - len({cell for _, cell in expected})
    )


def test_a_distance_lets_a_plot_take_the_nearest_pixel_with_data(tmp_path):
    scene = Scene(tmp_path, hole=slice(10, 30))
    places = shapely.points(np.random.default_rng(3).uniform(-6, SIDE + 6, (300, 2)))
    scene.add("plots", places)
    pixels, plots = scene.frame("SELECT * FROM px"), scene.frame("SELECT * FROM plots ORDER BY id")
    sphere = Geod(a=6_371_008.8, f=0)

    def nearest(pixels):
        pairs = []
        for plot in plots.itertuples():
            origin = np.full((2, len(pixels)), [[plot.lon], [plot.lat]])
            metres = sphere.inv(*origin, pixels.lon.values, pixels.lat.values)[2]
            if metres.min() <= 35:
                pairs.append((plot.id, pixels.cell.values[metres.argmin()]))
        return pairs

    join = "plots JOIN px ON px NEAREST plots WITHIN 35 M"
    assert 200 < len(nearest(pixels)) < 300 and scene.pairs(join) == nearest(pixels)
    # ON picks the pixels to choose among, and WHERE picks among the chosen.
    assert scene.pairs(f"{join} AND cell % 2 = 0") == nearest(pixels[pixels.cell % 2 == 0])
    assert scene.pairs(f"{join} WHERE cell % 2 = 0") == [
        p for p in nearest(pixels) if p[1] % 2 == 0
    ]


def test_pixels_that_came_as_rows_are_joined_too(tmp_path):
    scene, shapes = Scene(tmp_path), awkward_shapes()
    scene.db.insert("sites", scene.frame("SELECT lon, lat, cell FROM px"))
    scene.add("fields", shapes)
    scene.add("plots", shapely.points([(3.1, 4.9), (-1, 5)]))

    assert scene.pairs("sites JOIN fields ON sites WITHIN fields") == scene.burnt(shapes)
    assert scene.pairs("sites JOIN plots ON sites NEAREST plots") == [(0, 4 * SIDE + 3)]
    assert "within 7.1 m" in scene.notes


@pytest.mark.parametrize("grid", GRIDS)
def test_area_ha_is_the_true_ground_area(tmp_path, grid):
    scene, shapes = Scene(tmp_path, grid), awkward_shapes()
    scene.add("fields", shapes)
    to_degrees = Transformer.from_crs(scene.crs, 4326, always_xy=True).transform

    def hectares(shape):
        shape = shapely.transform(scene.placed([shape])[0], to_degrees, interleaved=False)
        rings = [(part.exterior, part.interiors) for part in shapely.get_parts(shape)]

        def enclosed(ring):
            return abs(Geod(ellps="WGS84").polygon_area_perimeter(*ring.xy)[0]) / 1e4

        return sum(enclosed(outer) - sum(map(enclosed, holes)) for outer, holes in rings)

    total = scene.frame("SELECT sum(area_ha) AS ha FROM (SELECT lon, lat FROM px)").ha[0]
    assert total == pytest.approx(hectares(shapely.box(0, 0, SIDE, SIDE)), rel=1e-6)
    areas = scene.frame("SELECT area_ha FROM fields ORDER BY id").area_ha
    assert areas.values == pytest.approx([hectares(shape) for shape in shapes], rel=1e-5)


def test_a_long_edge_is_straight_in_degrees_for_area_ha_as_for_within(tmp_path):
    boxes = [(0, 30, 40, 60), (-180, -60, 180, 85), (-180, -90, 180, 90), (160, 30, -160, 60)]
    db = landql.connect(tmp_path / "db")
    wkt = [shapely.box(*box).wkt for box in boxes]
    db.insert("boxes", pd.DataFrame({"id": range(4), "geometry": wkt}))
    areas = db.sql("SELECT area_ha FROM boxes ORDER BY id").to_pandas().area_ha

    # The last box, which is across 180 degrees, is as large as the first.
    equal_area = gpd.GeoSeries.from_wkt([*wkt[:3], wkt[0]], crs=4326).to_crs(6933)
    assert areas.values == pytest.approx(equal_area.area.values / 1e4, rel=1e-6)


def test_an_empty_shape_takes_no_pixel_and_a_projected_one_is_refused(tmp_path):
    scene = Scene(tmp_path)
    join = "SELECT cell FROM px JOIN (SELECT '{}' AS geometry) f ON px WITHIN f"
    assert scene.frame(join.format("POLYGON EMPTY")).empty

    projected = scene.placed([shapely.box(0, 0, 2, 2)])[0].wkt
    with pytest.raises(landql.Error, match="in a shape of f"):
        scene.frame(join.format(projected))
    with pytest.raises(landql.Error, match="not a longitude"):
        scene.frame(f"SELECT area_ha FROM (SELECT '{projected}' AS geometry)")
    assert len(scene.frame(join.format(f"SRID=32618;{projected}"))) == 4
