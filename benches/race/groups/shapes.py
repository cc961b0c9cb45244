"""Areas, spatial joins, and files of shapes and maps. `benches.maps` races pooling by polygon.

The peers of a join start from shapes and points in memory, and index them in their time. GDAL only
reads a file into Arrow, where LandQL also stores it durably, and GDAL does not sync what it writes.
"""

from collections.abc import Callable, Iterator
from functools import cache, lru_cache, partial
from pathlib import Path

import geopandas as gpd
import numpy as np
import pyarrow as pa
import pyogrio
import rasterio
import rasterio.features
import shapely
from rasterio.transform import Affine
from scipy.spatial import KDTree

from benches.command import literal

from .. import filters
from ..case import Array, Case, Lacking, Peer, Score, Statement, Trial
from ..checks import agreement, close, recall, same_count, same_values
from ..table import EARTH_KM, Table, on_sphere

FORMATS = {
    "a Shapefile": "shp",
    "a GeoPackage": "gpkg",
    "FlatGeobuf": "fgb",
    "GeoJSON": "geojson",
    "KML": "kml",
    "Excel": "xlsx",
}


def near_count(ours: pa.Table, count: int) -> Score:
    """The peers' coordinates are float32, so a few sites fall on the other side of an edge."""
    return agreement(abs(ours[0][0].as_py() - count) <= count / 1000)


def make_fields(t: Table) -> gpd.GeoDataFrame:
    """Makes `fields`, of discs that cover about a third of the table, and `plots`, their centres."""
    count = min(t.rows // 10, 10_000)
    rows = t.rng.integers(t.rows, size=count)
    radius = np.sqrt(np.prod(t.extent) / 3 / count / np.pi)
    lon, lat = (
        t.column(name)[rows] + t.rng.normal(0, radius / 2, count) for name in ["lon", "lat"]
    )

    discs = shapely.buffer(shapely.points(lon, lat), radius, quad_segs=4)
    columns = {"field": np.arange(count), "crop": t.rng.choice(["maize", "soy", "wheat"], count)}
    fields = gpd.GeoDataFrame(columns | {"x": lon, "y": lat}, geometry=discs, crs="EPSG:4326")
    t.db.insert("fields", fields[["field", "crop", "geometry"]], replace=True)
    t.db.insert("plots", {"lon": lon, "lat": lat}, replace=True)
    return fields


def in_area(t: Table, draw_filter: Callable[[Table], filters.Filter]) -> Trial:
    area = draw_filter(t)
    statement = Statement(f"SELECT count(*) FROM t WHERE {area.condition}")
    return Trial([statement], [Peer("NumPy", lambda: np.count_nonzero(area.mask()))], near_count)


def in_polygon(t: Table) -> Trial:
    polygon = shapely.Point(t.draw_point()).buffer(t.extent[1] / 8)
    lon = t.column("lon")
    lat = t.column("lat")

    def count() -> int:
        west, south, east, north = polygon.bounds
        near = np.flatnonzero((lon >= west) & (lon <= east) & (lat >= south) & (lat <= north))
        shapely.prepare(polygon)
        return int(shapely.contains_xy(polygon, lon[near], lat[near]).sum())

    statement = Statement("SELECT count(*) FROM t WHERE WITHIN POLYGON ?", [polygon.wkt])
    return Trial([statement], [Peer("Shapely", count)], near_count)


def within(t: Table, fields: gpd.GeoDataFrame, points: Callable[[int], Array]) -> Trial:
    year = t.draw_year()
    discs = np.asarray(fields.geometry)

    def count() -> int:
        return int(shapely.STRtree(points(year)).query(discs, "contains").shape[1])

    text = f"SELECT count(*) FROM t JOIN fields ON t WITHIN fields WHERE t.year = {year}"
    return Trial([Statement(text)], [Peer("Shapely", count, lambda: points(year))], near_count)


def nearest(t: Table, fields: gpd.GeoDataFrame) -> Trial:
    year = t.draw_year()
    km = round(t.rng.uniform(20, 40), 2)
    sites = t.in_year(t.points.T, year).astype(float)
    plots = on_sphere(fields["x"].to_numpy(), fields["y"].to_numpy()).T

    def find() -> Array:
        tree = KDTree(sites, leafsize=32, compact_nodes=False, balanced_tree=False)
        _, found = tree.query(plots, distance_upper_bound=km / EARTH_KM, workers=-1)
        return np.asarray(t.rows_of(year)[found[found < len(sites)]])

    text = f"SELECT t.rowid FROM t JOIN plots ON t NEAREST plots WITHIN {km} KM AND t.year = {year}"
    return Trial([Statement(text)], [Peer("SciPy", find)], recall)


def areas(t: Table, fields: gpd.GeoDataFrame) -> Trial:
    first = int(t.rng.integers(len(fields) // 10))
    statement = Statement(f"SELECT area_ha FROM fields WHERE field >= {first}")
    peer = Peer("GeoPandas", lambda: [fields[first:].to_crs("EPSG:6933").area.to_numpy() / 1e4])
    return Trial([statement], [peer], same_values)


def read_shapes(t: Table, path: str) -> Trial:
    statement = Statement(f"IMPORT {literal(path)} INTO {t.draw_name()} REPLACE")
    return Trial([statement], [Peer("GDAL", lambda: len(pyogrio.read_arrow(path)[1]))], same_count)


def write_shapes(t: Table, fields: gpd.GeoDataFrame, ending: str) -> Trial:
    path = t.draw_path(ending)
    frame = fields[["field", "crop", "geometry"]]
    write = partial(pyogrio.write_dataframe, frame, t.draw_path(ending), use_arrow=True)
    return Trial(
        [Statement(f"EXPORT fields TO {literal(path)}")],
        [Peer("GDAL", write)],
        lambda *_: agreement(pyogrio.read_info(path)["features"] == len(fields)),
    )


class Grid:
    """Where a year's sites lie in a north-up raster, if they are evenly spaced."""

    def __init__(self, t: Table, year: int) -> None:
        lon, lat = (t.in_year(t.column(name), year).astype(float) for name in ["lon", "lat"])
        gaps = np.diff(np.unique(lon))
        if gaps.max() > 1.1 * gaps.min():
            raise Lacking
        step = gaps.mean()
        self.columns = np.rint((lon - lon.min()) / step).astype(int)
        self.rows = np.rint((lat.max() - lat) / step).astype(int)
        self.transform = Affine(step, 0, lon.min() - step / 2, 0, -step, lat.max() + step / 2)

    def image(self, values: Array, nodata: float) -> Array:
        image = np.full((self.rows.max() + 1, self.columns.max() + 1), nodata, values.dtype)
        image[self.rows, self.columns] = values
        return image


def write_geotiff(t: Table) -> Trial:
    year = t.draw_year()
    (variable,) = t.draw_variables(1)
    grid = Grid(t, year)
    values = t.in_year(t.column(variable), year)
    path = t.draw_path("tif")
    other = t.draw_path("tif")

    def write() -> None:
        image = grid.image(values, np.nan)
        profile = {"dtype": "float32", "crs": "EPSG:4326", "transform": grid.transform}
        profile |= {"compress": "deflate", "resampling": "average", "num_threads": "all_cpus"}
        with rasterio.open(other, "w", "COG", *image.shape[::-1], 1, **profile) as file:
            file.write(image, 1)

    def check(*_: object) -> Score:
        with rasterio.open(path) as ours, rasterio.open(other) as theirs:
            return agreement(close(ours.read(1), theirs.read(1)))

    text = f"EXPORT (SELECT lon, lat, {variable} FROM t WHERE year = {year}) TO {literal(path)}"
    return Trial([Statement(text)], [Peer("rasterio", write)], check)


def dissolve(t: Table) -> Trial:
    year = t.draw_year()
    (variable,) = t.draw_variables(1)
    cut, _ = t.draw_range(variable, 0.5)
    grid = Grid(t, year)
    values = t.in_year(t.column(variable), year)
    path = t.draw_path("gpkg")
    other = t.draw_path("gpkg")

    def write() -> int:
        image = grid.image((values > cut).astype(np.uint8), 2)
        patches = list(rasterio.features.shapes(image, image < 2, transform=grid.transform))
        outlines = [shapely.geometry.shape(outline) for outline, _ in patches]
        frame = gpd.GeoDataFrame(
            {"high": [high for _, high in patches]}, geometry=outlines, crs=4326
        )
        pyogrio.write_dataframe(frame, other, use_arrow=True)
        return len(patches)

    rows = (
        f"SELECT lon, lat, coalesce({variable} > {cut}, false) AS high FROM t WHERE year = {year}"
    )
    return Trial(
        [Statement(f"EXPORT ({rows}) TO {literal(path)} OPTIONS (dissolve = high)")],
        [Peer("rasterio and GDAL", write)],
        lambda _, count: agreement(pyogrio.read_info(path)["features"] == count),
    )


def picture(t: Table) -> Trial:
    path = t.draw_path("html")
    rows = f"SELECT lon, lat, {t.draw_variables(1)[0]} FROM t WHERE year = {t.draw_year()}"
    statement = Statement(f"EXPORT ({rows}) TO {literal(path)}")
    return Trial([statement], [], lambda *_: Score("written", Path(path).is_file(), least=1))


def cases(t: Table) -> Iterator[Case]:
    fields = cache(lambda: make_fields(t))

    @lru_cache(maxsize=1)
    def points(year: int) -> Array:
        lon, lat = (t.in_year(t.column(name), year) for name in ["lon", "lat"])
        return np.asarray(shapely.points(lon, lat))

    @cache
    def file_of_fields(ending: str) -> str:
        path = t.draw_path(ending)
        place = ["x", "y"] if ending == "xlsx" else ["geometry"]
        driver = "KML" if ending == "kml" else None
        pyogrio.write_dataframe(fields()[["field", "crop", *place]], path, driver=driver)
        return path

    def read(ending: str) -> Trial:
        return read_shapes(t, file_of_fields(ending))

    yield Case("Count the rows in a box", partial(in_area, t, filters.box), trials=30)
    yield Case("Count the rows in a circle", partial(in_area, t, filters.circle), trials=30)
    yield Case("Count the rows in a polygon", partial(in_polygon, t), trials=30)
    yield Case("Join a year to polygons", lambda: within(t, fields(), points), trials=3)
    yield Case("Join a year to plots, by `NEAREST`", lambda: nearest(t, fields()), trials=3)
    yield Case("Export a year as a GeoTIFF", partial(write_geotiff, t), trials=3)
    if t.is_large:
        return
    yield Case("Dissolve a year into polygons", partial(dissolve, t), trials=2)
    yield Case("Draw a year as a page", partial(picture, t), trials=2)
    yield Case("`area_ha` of the polygons", lambda: areas(t, fields()))
    for name, ending in FORMATS.items():
        yield Case(f"Import the polygons from {name}", partial(read, ending), trials=3)
    yield Case("Export them as a GeoPackage", lambda: write_shapes(t, fields(), "gpkg"), trials=3)
    yield Case("Export them as GeoJSON", lambda: write_shapes(t, fields(), "geojson"), trials=3)
