"""Synthetic rasters that GDAL writes, and the command that reads them."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import rasterio
from command import Shell
from pyproj import Transformer
from rasterio.transform import Affine
from scipy.spatial import cKDTree

AXES = [f"A{axis:02}" for axis in range(64)]
CREDIT = (
    "The AlphaEarth Foundations Satellite Embedding dataset is produced by Google and "
    "Google DeepMind."
)
BOTTOM_UP = Affine(10, 0, 500_000, 0, 10, 4_177_920)
TILES = {"tiled": True, "blockxsize": 16, "blockysize": 16}
PUBLISHED = {
    "nodata": -128,
    "tiled": True,
    "blockxsize": 32,
    "blockysize": 32,
    "interleave": "band",
    "compress": "zstd",
    "bigtiff": "yes",
    "sparse_ok": True,
}


class Db:
    """A database in a folder, which is also where its statements run and keep their cache."""

    def __init__(self, folder):
        self.folder = Path(folder)

    def attempt(self, text):
        command = [Shell.command, "db", "--format", "json", "-c", text]
        settings = os.environ | {"LANDQL_CACHE": str(self.folder / "cache")}
        done = subprocess.run(
            command, check=False, cwd=self.folder, env=settings, capture_output=True
        )
        self.notes = " ".join(done.stderr.decode().split())
        return done

    def run(self, text):
        done = self.attempt(text)
        assert done.returncode == 0, self.notes
        return json.loads(done.stdout.splitlines()[-1]) if done.stdout else None

    def counts(self, text):
        [row] = self.run(text)
        return row["imported"], row["skipped"]

    def fails(self, text, *words):
        assert self.attempt(text).returncode == 1, self.notes
        assert all(word in self.notes for word in words), self.notes

    def frame(self, table, where="true"):
        query = f"SELECT *, embedding FROM {table} WHERE {where} ORDER BY rowid"
        self.run(f"EXPORT ({query}) TO 'frame.parquet' OPTIONS (geometry = false)")
        return pq.read_table(self.folder / "frame.parquet").to_pandas()


def unit_vectors(seed, height, width, axes=64):
    vectors = np.random.default_rng(seed).normal(size=(axes, height, width))
    return vectors / np.linalg.norm(vectors, axis=0)


def flat(bands):
    """A row for each pixel."""
    return bands.reshape(len(bands), -1).T


def random_codes(seed, height, width):
    return encode(unit_vectors(seed, height, width))


def encode(values):
    return np.round(np.sign(values) * np.sqrt(np.abs(values)) * 127.5).astype(np.int8)


def decode(codes):
    return np.where(codes == -128, np.nan, np.sign(codes) * (codes / 127.5) ** 2)


def write(path, values, crs="EPSG:32610", transform=BOTTOM_UP, overviews=(), names=(), **profile):
    path.parent.mkdir(parents=True, exist_ok=True)
    count, height, width = values.shape
    shape = {"count": count, "height": height, "width": width, "dtype": values.dtype}
    with rasterio.open(path, "w", "GTiff", crs=crs, transform=transform, **shape, **profile) as out:
        out.write(values)
        for band, name in enumerate(names, 1):
            out.set_band_description(band, name)
        if overviews:
            # By nearest pixel, which no pooling would give.
            with rasterio.Env(GDAL_TIFF_OVR_BLOCKSIZE=64):
                out.build_overviews(list(overviews))
    return path


def centres(transform, crs, height, width):
    rows, columns = np.indices((height, width)).reshape(2, -1)
    x, y = transform @ (columns + 0.5, rows + 0.5)
    return np.column_stack(Transformer.from_crs(crs, 4326, always_xy=True).transform(x, y))


def pixels(path, **how):
    """Each pixel's longitude and latitude and its bands, as GDAL and PROJ have them."""
    with rasterio.open(path, **how) as file:
        values = file.read().reshape(file.count, -1).T
        return centres(file.transform, file.crs, file.height, file.width), values


def pooled(values, factor):
    """The direction of the mean of each square of decoded pixels."""
    _, height, width = values.shape
    edges = ((0, 0), (0, -height % factor), (0, -width % factor))
    padded = np.pad(np.nan_to_num(values), edges)
    sums = padded.reshape(64, -1, factor, padded.shape[2] // factor, factor).sum(axis=(2, 4))
    with np.errstate(invalid="ignore"):
        return sums / np.linalg.norm(sums, axis=0)


def assert_rows(frame, sites, vectors, tolerance=1e-7):
    """The table has exactly the sites whose vectors are not NaN, and those vectors."""
    has_data = ~np.isnan(vectors).any(axis=1)
    assert len(frame) == has_data.sum() > 0
    apart, nearest = cKDTree(frame[["lon", "lat"]]).query(sites[has_data])
    assert apart.max() < 1e-8
    assert len(set(nearest)) == len(frame)
    found = frame[AXES].to_numpy()[nearest]
    np.testing.assert_allclose(found, vectors[has_data], rtol=0, atol=tolerance)
