"""ScaNN: a partitioning tree, 4-bit anisotropic codes and a float32 reorder. It has no filters."""

import math
from collections.abc import Iterator
from pathlib import Path

from scann.scann_ops.py import scann_ops_pybind as scann

from ..arrays import K
from ..dataset import Dataset
from ..filters import Filter
from ..system import Search, Setting, System

LEAVES_SEARCHED = (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 24, 32, 48, 64, 128)
REORDERED = (40, 80, 160, 400)


class Scann(System):
    name = "ScaNN"

    def build(self, dataset: Dataset, folder: Path) -> None:
        leaves = round(1.5 * math.sqrt(dataset.rows))
        builder = scann.builder(dataset.base, K, "dot_product").tree(
            leaves,
            num_leaves_to_search=16,
            training_sample_size=min(dataset.rows, 100 * leaves),
            spherical=True,
            quantize_centroids=True,
        )
        # Neighbours are nearly parallel here, which favours a threshold above the usual 0.2.
        builder = builder.score_ah(2, anisotropic_quantization_threshold=0.7)
        builder.reorder(100).build().serialize(str(folder), relative_path=True)

    def load(self, dataset: Dataset, folder: Path) -> None:
        self.index = scann.load_searcher(str(folder.resolve()))

    def settings(self, dataset: Dataset, where: Filter) -> Iterator[Setting]:
        if where.sql is not None:
            return
        for reordered in REORDERED:
            for leaves in LEAVES_SEARCHED:
                label = f"leaves={leaves} reorder={reordered}"
                yield Setting(label, self._searcher(leaves, reordered), str(reordered))

    def _searcher(self, leaves: int, reordered: int) -> Search:
        search = self.index.search
        return lambda query: search(query, K, reordered, leaves)[0]
