"""Synthetic maps to export: a scene of two axes, whose other bands become columns."""

import numpy as np
from rasterio.transform import Affine
from rasters import write

UTM = Affine(10, 0, 600_000, 0, -10, 4_200_000)


def blobs(seed, shape, classes, size=8, noise=0.05):
    """Squares of codes from 0, with some pixels changed at random."""
    rng = np.random.default_rng(seed)
    coarse = rng.integers(classes, size=[-(-side // size) for side in shape])
    codes = coarse.repeat(size, 0).repeat(size, 1)[: shape[0], : shape[1]]
    return np.where(rng.random(shape) < noise, rng.integers(classes, size=shape), codes)


def import_map(db, values, crs="EPSG:32610", transform=UTM, table="px", options=""):
    """A table with the column `v`, and no row where that is NaN."""
    axis = np.where(np.isnan(values), np.nan, 0.5)
    bands = np.stack([axis, -axis, values]).astype("float32")
    write(db.folder / f"{table}.tif", bands, crs, transform, names=["A00", "A01", "v"])
    settings = f"embedding = 'A*', year = 2024, index = false {options}"
    db.run(f"IMPORT '{table}.tif' INTO {table} OPTIONS ({settings})")


def named(names):
    """An expression that gives each value of `v` its name."""
    texts = (name.replace("'", "''") for name in names)
    cases = " ".join(f"WHEN v = {v} THEN '{text}'" for v, text in enumerate(texts))
    return f"CASE {cases} END"
