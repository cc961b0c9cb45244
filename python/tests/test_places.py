"""The row that a place stands for, against Shapely, and the explorer's search and base map."""

import json

import landql
import numpy as np
import pandas as pd
import pytest
import shapely

from explorer import Explorer, Refused


def load(db, folder, table, frame, options=""):
    """Each row gets a vector of its own, so that a search finds its anchor first."""
    vectors = np.random.default_rng(0).normal(size=(len(frame), 8))
    axes = {f"A{axis:02}": vectors[:, axis] for axis in range(8)}
    frame.assign(row=range(len(frame)), **axes).to_csv(folder / "rows.csv", index=False)
    db.sql(f"IMPORT '{folder / 'rows.csv'}' INTO {table} {options}")


def at_centroids(shapes, **columns):
    lons, lats = shapely.get_coordinates(shapely.centroid(shapes)).T
    return pd.DataFrame({"lon": lons, "lat": lats} | columns)


def chosen(db, source, lon, lat, year=""):
    """The row that answers for a point, and the note on it."""
    point = f"POINT({float(lon)!r}, {float(lat)!r}) {year}"
    hits = db.sql(f'SELECT "row" FROM {source} SIMILAR TO {point} LIMIT 1')
    return hits.to_pandas()["row"][0], hits.notes[0]


@pytest.fixture
def db(tmp_path):
    return landql.connect(tmp_path / "db")


@pytest.fixture(scope="module")
def explorer(tmp_path_factory):
    path = tmp_path_factory.mktemp("places") / "db"
    landql.connect(path).sql("CREATE PLACE 'Parcelle Émile <b>' AT POINT(2.5, 48.5)")
    with Explorer(path) as explorer:
        yield explorer


@pytest.mark.parametrize("source", ["t", "sharded", "(SELECT * FROM t WHERE lat > 0)"])
def test_the_polygon_that_holds_a_point_answers(db, tmp_path, source):
    # A crowd of small cells lies beside large ones, whose centroids are beyond many of theirs.
    rng = np.random.default_rng(1)
    seeds = np.vstack([rng.normal([10, 50], 0.03, (80, 2)), rng.uniform([8, 48], [12, 52], (8, 2))])
    land = shapely.box(8, 48, 12, 52)
    cells = shapely.get_parts(shapely.voronoi_polygons(shapely.multipoints(seeds), extend_to=land))
    cells = shapely.intersection(cells, land)
    frame = at_centroids(cells, geometry=shapely.to_wkt(cells, -1))
    load(db, tmp_path, "t", frame)
    load(db, tmp_path, "sharded", frame, "OPTIONS (region_deg = 2)")

    not_nearest = 0
    for lon, lat in rng.normal([10, 50], 0.2, (25, 2)):
        row, note = chosen(db, source, lon, lat)
        assert shapely.contains_xy(cells[row], lon, lat)
        assert "its polygon holds the place" in note
        not_nearest += row != np.hypot((frame.lon - lon) * 0.64, frame.lat - lat).argmin()
    assert not_nearest > 10


def test_holes_gaps_years_and_a_centroid_outside_its_polygon(db, tmp_path):
    core = shapely.box(1, 1, 2.5, 2.5)
    ring = shapely.box(0, 0, 4, 4) - core
    shapes = [ring, core, shapely.box(0, 0, 3, 3)]
    frame = at_centroids(shapes, geometry=shapely.to_wkt(shapes), year=[2021, 2021, 2020])
    frame.loc[2, ["lon", "lat"]] = 2.9, 0.1
    load(db, tmp_path, "t", frame)

    assert core.contains(ring.centroid)
    assert chosen(db, "t", frame.lon[0], frame.lat[0])[0] == 0
    assert chosen(db, "t", frame.lon[0] + 0.001, frame.lat[0], "IN 2021")[0] == 1
    assert chosen(db, "t", 0.9, 0.9, "IN 2021")[0] == 0
    assert chosen(db, "t", 0.9, 0.9, "IN 2020")[0] == 2
    assert (
        "no row's polygon holds"
        in chosen(db, "(SELECT * FROM t WHERE row = 1 OR row = 2)", 3.1, 1)[1]
    )
    with pytest.raises(landql.Error, match="outside"):
        chosen(db, "t", 40, 40)


def test_a_polygon_across_180_degrees(db, tmp_path):
    shapes = ["POLYGON((170 0,-175 0,-175 5,170 5,170 0))", shapely.box(-175, 0, -174, 5).wkt]
    load(db, tmp_path, "t", pd.DataFrame({"lon": [177.5, -174.5], "lat": 2.5, "geometry": shapes}))
    assert [chosen(db, "t", lon, 1)[0] for lon in (171, 180, -175.1, -174.9)] == [0, 0, 0, 1]


def test_within_a_polygon_of_many_edges(db, tmp_path):
    # Whole coordinates put many points exactly on edges, and level with vertices.
    rng = np.random.default_rng(2)
    triangles = rng.integers(0, 7, (150, 3, 2)) + rng.integers(0, 40, (150, 1, 2))
    squares = shapely.envelope(shapely.polygons(triangles))
    shape = shapely.union_all(
        [*squares[shapely.area(squares) > 0], shapely.Polygon([(0, 0), (9, -9), (40, 22)])]
    )
    lons, lats = np.mgrid[-1:48:0.5, -10:48:0.5].reshape(2, -1)
    load(db, tmp_path, "t", pd.DataFrame({"lon": lons, "lat": lats}))

    inside = db.sql(f"SELECT row FROM t WHERE WITHIN POLYGON '{shape.wkt}'").to_pandas()["row"]
    assert shapely.get_num_coordinates(shape) > 200
    assert sorted(inside) == list(np.flatnonzero(shapely.intersects_xy(shape, lons, lats)))


def lines_of(basemap):
    groups = basemap["borders"]
    return [np.reshape(line, (-1, 2)) for group in groups for line in group["lines"]]


@pytest.fixture(scope="module")
def counties(explorer):
    """The whole counties round the Connecticut River: the faces between the base map's lines."""
    view = shapely.box(-74, 42, -71, 45.1)
    lines = lines_of(explorer.call("basemap", bounds=view.bounds, zoom=10))
    borders = shapely.union_all([shapely.LineString(line).buffer(0.003, 1) for line in lines])
    faces = shapely.get_parts(view - borders)
    return faces[shapely.contains_properly(view, faces) & (shapely.area(faces) > 0.02)]


@pytest.mark.parametrize("options", ["", "OPTIONS (region_deg = 2)"])
def test_rows_at_the_centres_of_counties_stand_for_them(db, tmp_path, counties, options):
    # The first county has a row only in the earlier year.
    rows = [at_centroids(counties, year=2020), at_centroids(counties[1:], year=2021)]
    load(db, tmp_path, "t", pd.concat(rows), options)
    county_of_row = np.concatenate([counties, counties[1:]])

    points = np.random.default_rng(3).uniform([-74, 42], [-71, 45], (80, 2))
    points = points[shapely.contains_xy(shapely.union_all(counties), *points.T)]
    assert len(points) > 30
    for lon, lat in points:
        row, note = chosen(db, "t", lon, lat)
        assert shapely.contains_xy(county_of_row[row], lon, lat)
        assert "it stands for" in note

    lon, lat = rows[0].lon[0] + 0.01, rows[0].lat[0]
    assert chosen(db, "t", lon, lat)[0] == 0
    assert "no row stands for" in chosen(db, "t", lon, lat, "IN 2021")[1]
    if not options:
        assert "no row stands for" in chosen(db, "(SELECT * FROM t WHERE row > 0)", lon, lat)[1]


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("Paris", "Paris, Île-de-France, France"),
        ("Paris, TX", "Paris, Texas"),
        ("paris tenn", "Paris, Tennessee"),
        ("hanov, new h", "Hanover, New Hampshire"),
        ("sao pau", "São Paulo, Brazil"),
        ("Cologne", "Köln, North Rhine-Westphalia, Germany"),
        ("st lou", "St. Louis, Missouri"),
        ("chicgo", "Chicago, Illinois"),
        ("grafton cou", "Grafton County, New Hampshire"),
        ("tx", "Texas, United States"),
        ("par", "Parcelle Émile <b>"),
        ("emi", "Parcelle Émile <b>"),
        ("43.7, -72.29", "Longitude -72.29, latitude 43.7, near Hanover, New Hampshire"),
        ("72.29W 43°42'N", "Longitude -72.29, latitude 43.7, near Hanover, New Hampshire"),
    ],
)
def test_search_as_the_user_types(explorer, text, first):
    places = explorer.call("places", text=text)["places"]
    assert places[0]["name"] == first
    assert len(places) <= 8


def test_places_in_the_tables_bounds_come_first(explorer):
    def first(text, **bounds):
        return explorer.call("places", text=text, **bounds)["places"][0]["name"]

    assert "California" not in first("Fortuna")
    assert first("Fortuna", bounds=[-125, 40, -122, 49]) == "Fortuna, California"
    assert first("Denver", bounds=[-125, 40, -122, 49]) == "Denver, Colorado"
    assert first("dona ana county") == "Doña Ana County, New Mexico"


def test_areas_have_bounds_and_nonsense_finds_nothing(explorer):
    def find(text):
        return {place["name"]: place for place in explorer.call("places", text=text)["places"]}

    assert {"Georgia", "Georgia, United States"} <= find("georgia").keys()
    colorado = find("Colorado")["Colorado, United States"]
    assert colorado["bounds"] == pytest.approx([-109.05, 37, -102.05, 41], abs=0.02)
    west, _, east, _ = find("Alaska")["Alaska, United States"]["bounds"]
    assert (west, east) == pytest.approx((172.5, 230), abs=0.1)
    for text in ["", " ", "qqqqzzzz", "100, 100", "x" * 10_000]:
        assert find(text) == {}


@pytest.mark.parametrize(
    ("bounds", "zoom", "kinds", "town"),
    [
        ([-250, -80, 250, 80], 2, {"country"}, "Shanghai"),
        ([-128, 23, -66, 50], 5, {"country", "state"}, "Denver"),
        ([-92, 34, -82, 39], 8, {"state", "county"}, "Nashville"),
        ([150, 45, 215, 70], 5, {"country"}, "Anchorage"),
        ([0, 45, 10, 50], 7, {"country"}, "Paris"),
        ([2.34, 48.85, 2.36, 48.86], 17, set(), "Paris"),
    ],
)
def test_the_base_map_suits_the_view(explorer, bounds, zoom, kinds, town):
    reply = explorer.post("basemap", bounds=bounds, zoom=zoom)
    basemap = json.loads(reply)
    assert len(reply) < 150_000
    assert {group["kind"] for group in basemap["borders"] if group["lines"]} == kinds
    assert town in [town["name"] for town in basemap["towns"]]

    view = shapely.box(*bounds)
    assert all(shapely.intersects_xy(view, town["lon"], town["lat"]) for town in basemap["towns"])
    for line in lines_of(basemap):
        assert np.abs(np.diff(line[:, 0])).max() < 90
        assert view.distance(shapely.LineString(line)) < 1


def test_a_simplified_border_is_within_two_pixels(explorer):
    def drawn(zoom):
        basemap = explorer.call("basemap", bounds=[5, 45, 11, 48], zoom=zoom)
        return shapely.MultiLineString(lines_of(basemap))

    coarse, fine = drawn(5), drawn(10)
    assert shapely.get_num_coordinates(coarse) < 0.7 * shapely.get_num_coordinates(fine)
    assert shapely.hausdorff_distance(coarse, fine) < 2 * 360 / 256 / 2**5


def test_a_view_must_be_one(explorer):
    for bounds, zoom in [([10, 0, 0, 10], 3), ([0, 0, 10, 10], 99), ([0, 0, 10], 3)]:
        with pytest.raises(Refused):
            explorer.call("basemap", bounds=bounds, zoom=zoom)
