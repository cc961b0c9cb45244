"""LanceDB, prefiltering with scalar indexes, through its vector index and by exact scan.

The index is IVF_FLAT, held in memory: it reaches full recall with no refine step, which would read
rows from the table.
"""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import lancedb
import numpy as np
import pyarrow as pa
from lancedb.index import Bitmap, BTree, IvfFlat

from ..arrays import Floats, Ids, K
from ..dataset import BATCH_ROWS, Dataset
from ..filters import Filter
from ..system import Search, Setting, System

TABLE = "base"
PROBES = (1, 2, 3, 4, 6, 8, 12, 16, 32, 64, 128)
PROBES_WIDE_FILTER = (2, 4, 6, 8, 16, 32, 64, 128)
# The exact scan is tried on filters that pass up to this share of the rows.
MAX_SCANNED_SHARE = 0.05
INDEX_CACHE_BYTES = 6 << 30


class Lance(System):
    name = "LanceDB IVF_FLAT"

    def build(self, dataset: Dataset, folder: Path) -> None:
        schema = next(_batches(dataset)).schema
        rows = pa.RecordBatchReader.from_batches(schema, _batches(dataset))
        table = lancedb.connect(folder).create_table(TABLE, rows)
        for column in dataset.columns:
            table.create_index(column, config=Bitmap() if column == "year" else BTree())
        lists = math.isqrt(dataset.rows)
        config = IvfFlat("l2", num_partitions=lists, max_iterations=20, sample_rate=128)
        table.create_index("vector", config=config)

    def load(self, dataset: Dataset, folder: Path) -> None:
        session = lancedb.Session(index_cache_size_bytes=INDEX_CACHE_BYTES)
        database: Any = lancedb.connect(folder, session=session)
        self.table = database.open_table(TABLE)
        for index in self.table.list_indices():
            self.table.prewarm_index(index.name)
        # Answering with row addresses spares LanceDB a read of the `id` column on each query.
        # An address is a fragment number above a 32-bit offset.
        rows = self.table.search().select(["id"]).with_row_id(True).limit(None).to_arrow()
        addresses = rows["_rowid"].to_numpy().astype(np.int64)
        self.first_id = np.zeros((addresses.max() >> 32) + 1, np.int64)
        self.first_id[addresses >> 32] = rows["id"].to_numpy() - (addresses & 0xFFFFFFFF)

    def settings(self, dataset: Dataset, where: Filter) -> Iterator[Setting]:
        if where.sql is None:
            counts: tuple[int, ...] = PROBES
        elif dataset.mask(where).mean() > MAX_SCANNED_SHARE:
            counts = PROBES_WIDE_FILTER
        else:
            yield Setting("flat", self._searcher(where, None), "flat")
            lists = math.isqrt(dataset.rows)
            counts = (math.ceil(lists / 8), math.ceil(lists / 2), lists)
        for nprobes in counts:
            yield Setting(f"nprobes={nprobes}", self._searcher(where, nprobes))

    def _searcher(self, where: Filter, nprobes: int | None) -> Search:
        clause = where.lance_sql

        def search(vector: Floats) -> Ids:
            query = self.table.search(vector, vector_column_name="vector").limit(K)
            query = query.bypass_vector_index() if nprobes is None else query.nprobes(nprobes)
            if clause is not None:
                query = query.where(clause, prefilter=True)
            found = query.select(["_distance"]).with_row_id(True).to_arrow()
            addresses = found["_rowid"].to_numpy().astype(np.int64)
            ids: Ids = self.first_id[addresses >> 32] + (addresses & 0xFFFFFFFF)
            return ids

        return search


def _batches(dataset: Dataset) -> Iterator[pa.RecordBatch]:
    for start in range(0, dataset.rows, BATCH_ROWS):
        end = min(start + BATCH_ROWS, dataset.rows)
        values = dataset.base[start:end].ravel()
        yield pa.record_batch(
            {
                "id": np.arange(start, end),
                **{name: column[start:end] for name, column in dataset.columns.items()},
                "vector": pa.FixedSizeListArray.from_arrays(values, dataset.dimensions),
            }
        )
