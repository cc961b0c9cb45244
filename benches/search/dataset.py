"""Splits a table into a base and held-out queries, and caches both with the right answers."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from .arrays import Columns, Floats, Ids, Mask
from .filters import Filter, choose_filters
from .truth import exact_neighbours

AXES = [f"A{axis:02}" for axis in range(64)]
HELD_OUT_SITES = 1000
SEED = 0
BATCH_ROWS = 250_000
MANIFEST = "dataset.json"
SPELLINGS = {
    "lon": ("lon", "longitude"),
    "lat": ("lat", "latitude"),
    "year": ("year",),
    "elevation": ("elevation",),
}


class Dataset:
    """A prepared table. A row's id is its position in `base`; all vectors have unit length."""

    def __init__(self, folder: Path) -> None:
        manifest = json.loads((folder / MANIFEST).read_text())
        self.folder = folder
        self.base: Floats = np.load(folder / "base.npy", mmap_mode="r")
        self.rows, self.dimensions = self.base.shape
        self.queries: Floats = np.load(folder / "queries.npy")
        self.columns: Columns = {
            name: np.load(folder / f"{name}.npy", mmap_mode="r") for name in manifest["columns"]
        }
        self.filters = [
            Filter(f["name"], f["year"], f["above"], f["box"] and tuple(f["box"]))
            for f in manifest["filters"]
        ]
        # The base with `id`, the columns above and the axes at their original length.
        self.parquet = folder / "base.parquet"

    def mask(self, where: Filter) -> Mask:
        return where.mask(self.columns)

    def truth(self, where: Filter) -> Ids:
        ids: Ids = np.load(self.folder / f"truth-{where.name}.npy")
        return ids


def is_prepared(folder: Path) -> bool:
    return (folder / MANIFEST).exists()


def prepare(sources: list[Path], folder: Path) -> None:
    """Writes everything that `Dataset` reads. The manifest goes last and marks it complete."""
    folder.mkdir(parents=True, exist_ok=True)
    columns = _read_columns(sources)
    query_rows, kept = _hold_out(columns)
    columns = {name: values[kept] for name, values in columns.items()}
    for name, values in columns.items():
        np.save(folder / f"{name}.npy", values)

    base, queries = _split_vectors(sources, query_rows, kept, columns, folder)
    np.save(folder / "queries.npy", queries)
    filters = choose_filters(columns)
    for where in filters:
        truth = exact_neighbours(base, queries, where.mask(columns))
        np.save(folder / f"truth-{where.name}.npy", truth)
    manifest = {"columns": list(columns), "filters": [asdict(f) for f in filters]}
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=1))


def _read_columns(sources: list[Path]) -> Columns:
    present = pq.read_schema(sources[0]).names
    columns: Columns = {}
    for name, spellings in SPELLINGS.items():
        if found := [spelling for spelling in spellings if spelling in present]:
            parts = [pq.read_table(path, columns=found[:1])[0].to_numpy() for path in sources]
            columns[name] = np.concatenate(parts)
    missing = [name for name in ("lon", "lat", "year") if name not in columns]
    if missing := missing + [axis for axis in AXES if axis not in present]:
        raise ValueError(f"{sources[0]} has no column {missing[0]}")
    return columns


def _hold_out(columns: Columns) -> tuple[Ids, Mask]:
    """Picks one row at each of some random sites, and marks the rows at all other sites.

    A site's other years are near copies of the query, and would make the search too easy.
    """
    lon, lat = (np.rint(columns[axis] * 1e6).astype(np.int64) for axis in ("lon", "lat"))
    site = (lon << 32) + lat
    shuffled = np.random.default_rng(SEED).permutation(len(site))[: 20 * HELD_OUT_SITES]
    _, first_visits = np.unique(site[shuffled], return_index=True)
    if len(first_visits) < 2 * HELD_OUT_SITES:
        raise ValueError(f"the table needs at least {2 * HELD_OUT_SITES:,} distinct sites")
    query_rows = shuffled[np.sort(first_visits)[:HELD_OUT_SITES]]
    return query_rows, ~np.isin(site, site[query_rows])


def _vector_batches(sources: list[Path]) -> Iterator[Floats]:
    """The vectors in table order, one axis to a row."""
    for path in sources:
        for batch in pq.ParquetFile(path).iter_batches(BATCH_ROWS, columns=AXES):
            yield np.stack([batch[axis].to_numpy() for axis in AXES], dtype=np.float32)


def _split_vectors(
    sources: list[Path], query_rows: Ids, kept: Mask, columns: Columns, folder: Path
) -> tuple[Floats, Floats]:
    """Streams the kept rows into base.npy and base.parquet. Returns the base and the queries."""
    shape = (int(kept.sum()), len(AXES))
    base = np.lib.format.open_memmap(folder / "base.npy", "w+", np.float32, shape)
    queries = np.empty((len(query_rows), len(AXES)), np.float32)
    schema = pa.schema(
        [("id", pa.int64())]
        + [(name, pa.from_numpy_dtype(values.dtype)) for name, values in columns.items()]
        + [(axis, pa.float32()) for axis in AXES]
    )
    read = written = 0
    with pq.ParquetWriter(folder / "base.parquet", schema, use_dictionary=False) as writer:
        for axes in _vector_batches(sources):
            unit = (axes / np.linalg.norm(axes, axis=0)).T
            here = (query_rows >= read) & (query_rows < read + len(unit))
            queries[here] = unit[query_rows[here] - read]
            keep = kept[read : read + len(unit)]
            ids = np.arange(written, written + keep.sum())
            base[written : written + len(ids)] = unit[keep]
            arrays = [ids, *(values[ids] for values in columns.values())]
            arrays += [axis[keep] for axis in axes]
            writer.write_table(pa.table(arrays, schema=schema))
            read, written = read + len(unit), written + len(ids)
    base.flush()
    return base, queries
