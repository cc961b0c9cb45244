import re
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
import shapely


def write_farm(rng):
    """Sixteen square fields, whose crop shows in the first axis."""
    crops = rng.permutation(["maize", "wheat"] * 8).reshape(4, 4)
    bands = rng.normal(0, 0.1, (64, 16, 16))
    bands[0] += (crops == "maize").repeat(4, 0).repeat(4, 1)
    transform = rasterio.Affine(10, 0, 500_000, 0, -10, 4_000_160)
    shape = {"width": 16, "height": 16, "count": 64, "dtype": "float64"}
    with rasterio.open("scene.tif", "w", crs=32611, transform=transform, **shape) as file:
        file.write(bands)

    rows, columns = np.divmod(np.arange(16), 4)
    west, north = 500_000 + 40 * columns, 4_000_160 - 40 * rows
    squares = shapely.box(west, north - 40, west + 40, north)
    fields = gpd.GeoDataFrame({"crop": crops.ravel()}, geometry=squares, crs=32611)
    fields.to_file("fields.gpkg")
    return fields


def test_the_python_page_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    lon, lat = rng.uniform([-118, 42], [-114, 45], (200, 2)).T
    frame = pd.DataFrame({"plot": range(200), "lon": lon, "lat": lat, "year": 2023})
    names = {"frame": frame, "embeddings": rng.normal(size=(200, 64))}
    fields = write_farm(rng)
    page = (Path(__file__).parents[2] / "docs" / "python.md").read_text()
    exec("".join(re.findall("```python\n(.*?)```", page, re.DOTALL)), names)  # noqa: S102
    assert len(names["rows"]) == 10 and names["rowids"].shape == (5, 10)
    assert len(names["db"].sql("SELECT * FROM plots WHERE soil IS NOT NULL")) == 2

    centres = fields.set_geometry(fields.centroid)
    pairs = centres.sjoin(names["mapped"].to_crs(fields.crs), predicate="within")
    assert len(pairs) == 16 and (pairs.crop_left == pairs.crop_right).all()
