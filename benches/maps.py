"""From labels to a map on a synthetic scene, beside exactextract and a script on LightGBM.

    python -m benches.maps SCRATCH_DIR [--side 2048] [--only pool map]

Both sides start from the same GeoTIFF and GeoPackage, and may use every core. It needs Linux and
the release build of the command.
"""

import argparse
import os
import shutil
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import geopandas as gpd
import lightgbm
import numpy as np
import pandas as pd
import rasterio
import shapely
from exactextract import exact_extract
from numpy.typing import NDArray
from rasterio.features import rasterize
from rasterio.transform import Affine
from rasterio.windows import Window
from sklearn.metrics import classification_report
from sklearn.model_selection import GroupKFold

from benches.command import literal, run

CROPS = np.array(["maize", "soybean", "wheat", "oats", "alfalfa", "pasture", "rice", "cotton"])
SHARES = [0.3, 0.25, 0.15, 0.1, 0.08, 0.06, 0.04, 0.02]
TRANSFORM = Affine(10, 0, 440_000, 0, -10, 4_660_000)
CRS = "EPSG:32615"
CORES = os.cpu_count() or 1

# Fields along each side of a scene of 2,048 pixels, and the rows of a stripe.
FIELDS_ACROSS = 100
STRIPE = 256

# The most labelled pixels that the script trains on, which is LandQL's default for boosting too.
TRAINING_ROWS = 100_000

STATISTICS = ["mean", "stdev", "min", "max"]

# The published codes, as the values that they stand for.
CODES = np.arange(256, dtype=np.uint8).view(np.int8)
DECODED = (np.sign(CODES) * (CODES / 127.5) ** 2).astype(np.float32)


def draw_fields(side: int, rng: np.random.Generator) -> gpd.GeoDataFrame:
    """Irregular fields of about 4 ha, with tracks between them."""
    across = FIELDS_ACROSS * side // 2048
    lattice = np.mgrid[:across, :across].reshape(2, -1).T + rng.uniform(0.1, 0.9, (across**2, 2))
    xs, ys = TRANSFORM * (lattice * side / across).T
    scene = shapely.box(*rasterio.transform.array_bounds(side, side, TRANSFORM))
    cells = shapely.get_parts(
        shapely.voronoi_polygons(shapely.multipoints(np.c_[xs, ys]), extend_to=scene)
    )
    shapes = shapely.buffer(
        shapely.buffer(shapely.intersection(cells, scene), -25), 20, quad_segs=4
    )
    crops = rng.choice(CROPS, len(shapes), p=SHARES)
    return gpd.GeoDataFrame({"crop": crops}, geometry=shapes, crs=CRS)


def field_numbers(fields: gpd.GeoDataFrame, side: int) -> NDArray[Any]:
    """For each pixel, its field's number from 1, or 0."""
    numbered = zip(fields.geometry, range(1, len(fields) + 1), strict=True)
    numbers: NDArray[Any] = rasterize(numbered, (side, side), transform=TRANSFORM, dtype="int32")
    return numbers


def write_scene(folder: Path, side: int) -> None:
    """A pixel is a fixed random network's view of its crop, its field, its soil and some noise."""
    rng = np.random.default_rng(0)
    fields = draw_fields(side, rng)
    fields.to_file(folder / "fields.gpkg")
    numbers = field_numbers(fields, side)

    # Each crop has three varieties, so that no straight line parts the crops.
    varieties = rng.normal(0, 0.7, (len(CROPS), 3, 12))
    crops = pd.Index(CROPS).get_indexer(fields.crop)
    features = varieties[crops, rng.integers(3, size=len(crops))]
    features = np.vstack([np.zeros(12), features + rng.normal(0, 0.35, features.shape)])
    hidden, axes = rng.normal(0, 0.4, (12, 96)), rng.normal(0, 0.15, (96, 64))

    profile = {"dtype": "int8", "nodata": -128, "crs": CRS, "transform": TRANSFORM}
    profile |= {"tiled": True, "interleave": "band", "compress": "zstd", "zstd_level": 1}
    with rasterio.open(folder / "scene.tif", "w", "GTiff", side, side, 64, **profile) as file:
        file.descriptions = [f"A{axis:02}" for axis in range(64)]
        for top in range(0, side, STRIPE):
            inputs = features[numbers[top : top + STRIPE]].astype(np.float32)
            inputs[..., 0] += np.sin(np.arange(side) / 300)
            inputs[..., 1] += np.sin(np.arange(top, top + STRIPE) / 400)[:, None]
            inputs += 0.3 * rng.standard_normal(inputs.shape, np.float32)

            values = np.tanh(inputs @ hidden.astype(np.float32)) @ axes.astype(np.float32)
            values += 0.08 * rng.standard_normal(values.shape, np.float32)
            values /= np.linalg.norm(values, axis=-1, keepdims=True)
            codes = np.round(np.sign(values) * np.sqrt(np.abs(values)) * 127.5).astype(np.int8)
            file.write(codes.transpose(2, 0, 1), window=Window(0, top, side, STRIPE))


def imports(folder: Path, options: str = "") -> list[str]:
    scene, fields = (literal(str(folder / name)) for name in ["scene.tif", "fields.gpkg"])
    return [f"IMPORT {scene} INTO px {options}", f"IMPORT {fields} INTO fields"]


def run_each(database: Path, statements: list[str]) -> list[float]:
    shutil.rmtree(database, ignore_errors=True)
    return [run(database, statement)[0] for statement in statements]


def extract_share(folder: Path, share: int) -> int:
    """Pools one core's share of the fields. The statistics are of the codes, which spares it decoding."""
    fields = gpd.read_file(folder / "fields.gpkg")
    own = np.array_split(np.argsort(fields.centroid.y), CORES)[share]
    with rasterio.Env(GDAL_CACHEMAX=2048 * 2**20), rasterio.open(folder / "scene.tif") as scene:
        return len(exact_extract(scene, fields.iloc[own], STATISTICS, strategy="raster-sequential"))


def race_pooling(folder: Path) -> None:
    pooled = "avg(embedding), stddev_pop(embedding), min(embedding), max(embedding)"
    statement = (
        f"CREATE TABLE pooled AS SELECT fields.rowid AS field, concat({pooled}) AS embedding "
        "FROM px JOIN fields ON px WITHIN fields GROUP BY field"
    )
    statements = [*imports(folder, "OPTIONS (index = false)"), statement]

    # Both are short, so each side has the best of three.
    seconds = min((run_each(folder / "db", statements) for _ in range(3)), key=sum)
    theirs = float("inf")
    for _ in range(3):
        start = time.perf_counter()
        with ProcessPoolExecutor(CORES) as pool:
            count = sum(pool.map(extract_share, [folder] * CORES, range(CORES)))
        theirs = min(theirs, time.perf_counter() - start)

    print(f"Pooling over {count:,} polygons; exactextract {theirs:.1f} s")
    print(f"  from the files: {sum(seconds):.2f} s ({theirs / sum(seconds):.1f}x)")
    print(f"  from the tables: {seconds[-1]:.2f} s ({theirs / seconds[-1]:.1f}x)", flush=True)


def map_by_script(folder: Path) -> dict[str, float]:
    """What the five statements replace: spatial validation by class, one more fit, and a COG."""
    clock = [time.perf_counter()]
    with rasterio.open(folder / "scene.tif", num_threads="all_cpus") as scene:
        codes = scene.read().reshape(64, -1).view(np.uint8)
        side = scene.width
        fields = gpd.read_file(folder / "fields.gpkg").to_crs(scene.crs)
    numbers = field_numbers(fields, side).ravel()
    labelled = np.flatnonzero(numbers)
    rows = np.random.default_rng(0).choice(labelled, min(TRAINING_ROWS, len(labelled)), False)
    x = DECODED[codes[:, rows].T]
    y = pd.Index(np.sort(CROPS)).get_indexer(fields.crop)[numbers[rows] - 1]
    clock.append(time.perf_counter())

    def fit(rows: NDArray[Any]) -> Any:
        return lightgbm.LGBMClassifier(n_jobs=CORES, verbose=-1).fit(x[rows], y[rows])

    # Whole fields go into blocks of 4 km, and whole blocks into folds.
    blocks = (fields.centroid.x // 4000 * 1e4 + fields.centroid.y // 4000).to_numpy()
    predicted = np.empty_like(y)
    for training, test in GroupKFold(5).split(x, y, blocks[numbers[rows] - 1]):
        predicted[test] = fit(training).predict(x[test])
    accuracy = classification_report(y, predicted, output_dict=True)["accuracy"]
    clock.append(time.perf_counter())

    model = fit(np.arange(len(y)))
    clock.append(time.perf_counter())

    chunks = np.array_split(codes, codes.shape[1] // 2**17, axis=1)
    classes = np.concatenate([model.predict(DECODED[chunk.T]) for chunk in chunks]) + 1
    profile = {"dtype": "uint8", "nodata": 0, "crs": CRS, "transform": TRANSFORM}
    profile |= {"compress": "deflate", "resampling": "mode"}
    with rasterio.open(folder / "script.tif", "w", "COG", side, side, 1, **profile) as file:
        file.write(classes.reshape(side, side).astype(np.uint8), 1)
    clock.append(time.perf_counter())

    steps = dict(zip(["read", "validate", "fit", "map"], np.diff(clock).tolist(), strict=True))
    print(f"  the script's accuracy in its spatial folds: {accuracy:.3f}")
    return steps


def map_accuracy(folder: Path, name: str) -> float:
    """Over every pixel in a field. Both maps number the crops from 1, in order of name."""
    fields = gpd.read_file(folder / "fields.gpkg")
    with rasterio.open(folder / name) as file:
        classes = file.read(1)
    numbers = field_numbers(fields, len(classes))
    truth = pd.Index(np.sort(CROPS)).get_indexer(fields.crop) + 1
    return float(np.mean(classes[numbers > 0] == truth[numbers[numbers > 0] - 1]))


def race_mapping(folder: Path) -> None:
    labelled = "crop FROM px JOIN fields ON px WITHIN fields"
    predicted = "SELECT lon, lat, predicted FROM (PREDICT USING MODEL m FOR px)"
    statements = [
        *imports(folder),
        f"VALIDATE {labelled} USING boost BY CLASS",
        f"CREATE MODEL m AS PREDICT {labelled} USING auto",
        f"EXPORT ({predicted}) TO {literal(str(folder / 'crops.tif'))}",
    ]
    seconds = run_each(folder / "db", statements)
    print("The five statements")
    for statement, taken in zip(statements, seconds, strict=True):
        print(f"  {statement.split()[0]}: {taken:.2f} s", flush=True)

    steps = map_by_script(folder)
    print("  the script: " + ", ".join(f"{step} {taken:.1f} s" for step, taken in steps.items()))
    ours, theirs = sum(seconds), sum(steps.values())
    print(f"  in all: {ours:.1f} s; the script {theirs:.1f} s ({theirs / ours:.1f}x)")
    accuracies = [map_accuracy(folder, name) for name in ["crops.tif", "script.tif"]]
    print("  the map's accuracy: {:.3f}; the script's {:.3f}".format(*accuracies))


def main() -> None:
    races = {"pool": race_pooling, "map": race_mapping}
    cli = argparse.ArgumentParser(prog="python -m benches.maps", description=__doc__)
    cli.add_argument("scratch", type=Path, help="a folder for the scene and the database")
    cli.add_argument("--side", type=int, default=2048, choices=range(512, 8193, 512))
    cli.add_argument("--only", nargs="+", default=list(races), choices=races)
    args = cli.parse_args()

    with tempfile.TemporaryDirectory(dir=args.scratch) as folder:
        write_scene(Path(folder), args.side)
        os.sync()
        print(f"A synthetic scene of {args.side} x {args.side} pixels, on {CORES} cores")
        for name in args.only:
            races[name](Path(folder))


if __name__ == "__main__":
    main()
