"""LandQL, through its Python binding. Only the index's build is timed, as for the peers."""

from collections.abc import Iterator
from pathlib import Path

import landql
import numpy as np

from ..arrays import K
from ..dataset import Dataset
from ..filters import Filter
from ..system import Search, Setting, System

RECALLS = (0.5, 0.8, 0.9, 0.95, 0.97, 0.98, 0.99, 0.995)
DEFAULT_RECALL = 0.95


class Ivf(System):
    """The planner's own choice between this index and an exact scan."""

    name = "LandQL IVF"
    kind = "ivf"

    def prepare(self, dataset: Dataset, folder: Path) -> None:
        # Rows are numbered as they arrive, so a rowid is the row's place in the base.
        source = str(dataset.parquet).replace("'", "''")
        landql.connect(folder).execute(f"IMPORT '{source}' INTO t OPTIONS (index = false)")

    def build(self, dataset: Dataset, folder: Path) -> None:
        landql.connect(folder).execute(f"CREATE INDEX ON t USING {self.kind}")

    def load(self, dataset: Dataset, folder: Path) -> None:
        self.table = landql.connect(folder, read_only=True).table("t")
        # The peers load their files. Ours are mapped, so unrelated searches bring them in.
        rows = np.random.default_rng(0).integers(dataset.rows, size=30_000)
        self.table.search(dataset.base[np.sort(rows)], K, using=self.kind)
        self.table.search(dataset.base[0], K, using="exact")

    def settings(self, dataset: Dataset, where: Filter) -> Iterator[Setting]:
        for recall in RECALLS:
            search = self._searcher(where.sql, recall)
            yield Setting(f"recall={recall}", search, always=recall == DEFAULT_RECALL)

    def _searcher(self, condition: str | None, recall: float) -> Search:
        search = self.table.search
        return lambda query: search(query, K, where=condition, recall=recall)[0]

    def bytes_on_disk(self, folder: Path) -> int:
        return sum(path.stat().st_size for path in folder.glob("*.idx"))


class Hnsw(Ivf):
    name = "LandQL HNSW"
    kind = "hnsw"
