"""Synthetic layers of labels, and a database to import them into."""

import geopandas as gpd
import landql
import numpy as np
import pandas as pd
import pytest
import shapely

# Zone 15 N, in Iowa.
UTM, EAST, NORTH = 32615, 440_000, 4_650_000


class Importer:
    """Imports the files of a folder into the table `t`."""

    def __init__(self, folder):
        self.folder = folder
        self.db = landql.connect(folder / ".db")

    def attempt(self, name, options="", mode="REPLACE"):
        options = f"OPTIONS ({options})" if options else ""
        notes = self.db.execute(f"IMPORT ? INTO t {mode} {options}", [self.folder / name])
        self.notes = " ".join(notes)

    def read(self, name, options="", mode="REPLACE"):
        self.attempt(name, options, mode)
        rows = self.db.sql("SELECT * FROM t ORDER BY rowid")
        return rows.to_geopandas() if "geometry" in rows.columns else rows.to_pandas()

    def fails(self, name, *words, options=""):
        with pytest.raises(landql.Error) as caught:
            self.attempt(name, options)
        assert all(word in str(caught.value) for word in words), str(caught.value)


def square(east, north, side):
    return shapely.box(EAST + east, NORTH + north, EAST + east + side, NORTH + north + side)


def fields():
    """A square, one with a hole, and one in three parts of which one is an island in a hole."""
    ring = square(1000, 0, 300) - square(1050, 50, 200)
    island = square(1100, 100, 100) - square(1120, 120, 20)
    shapes = [
        square(0.123, 0.456, 100),
        square(200, 0, 100) - square(210, 10, 30),
        shapely.MultiPolygon([island, square(2000, 0, 50), ring]),
    ]
    columns = {
        "crop": ["maïs", "blé", None],
        "class": [3, 1, 20],
        "area": [1.0, 0.91, 6.123456789],
        "parcel": ["007", "012", "33009"],
    }
    return gpd.GeoDataFrame(columns, geometry=shapes, crs=UTM)


def values(column):
    return [None if pd.isna(value) else value for value in column]


def assert_same(found, expected, metres=1e-4):
    """The same attributes, and the same shapes when they are put back in their own system."""
    assert len(found) == len(expected)
    for name in expected.columns.drop("geometry"):
        assert values(found[name]) == values(expected[name]), name

    tolerance = metres if expected.crs.is_projected else metres / 100_000
    shapes = found.geometry.to_crs(expected.crs)
    centres = gpd.points_from_xy(found.lon, found.lat, crs=4326).to_crs(expected.crs)
    for shape, centre, wanted in zip(shapes, centres, expected.geometry, strict=True):
        if wanted is None or wanted.is_empty:
            assert shape is None and not np.isfinite(shapely.get_coordinates(centre)).any()
            continue
        assert shapely.hausdorff_distance(shape, wanted) < tolerance
        assert shape.is_valid and np.isclose(shape.area, wanted.area, rtol=1e-3, atol=0)
        assert centre.distance(wanted.centroid) < tolerance
