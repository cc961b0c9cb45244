"""FAISS's inverted lists: float32, 4-bit fast scan with a refine step, and 8-bit scalar codes."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..dataset import Dataset
from ..filters import Filter
from ..system import Setting, System
from .faiss_common import bitmap_selector, faiss, is_narrow, read, searcher, write

PROBES = (1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 16, 20, 24, 32, 48, 64, 128)
PROBES_WIDE_FILTER = (4, 6, 8, 12, 16, 24, 32, 64, 128)
# A narrow filter's matches may lie anywhere, so its sweep goes by sixteenths of all lists.
FINE_SIXTEENTHS = (1, 2, 3, 4, 6, 8, 10, 12, 16)
COARSE_SIXTEENTHS = (4, 6, 8, 12, 16)
USUAL_PROBES = 64


def _probe_counts(
    dataset: Dataset, where: Filter, lists: int, sixteenths: tuple[int, ...]
) -> list[int]:
    if is_narrow(dataset, where):
        return [math.ceil(lists * n / 16) for n in sixteenths]
    return [n for n in (PROBES if where.sql is None else PROBES_WIDE_FILTER) if n <= lists]


class IvfFlat(System):
    """About the square root of the row count in lists: IVF3500,Flat at 12.1M rows."""

    name = "FAISS IVF Flat"

    def build(self, dataset: Dataset, folder: Path) -> None:
        lists = max(10, round(math.isqrt(dataset.rows), -2))
        factory = f"IVF{lists},Flat"
        self.name = f"FAISS {factory}"
        index = faiss.index_factory(dataset.dimensions, factory, faiss.METRIC_INNER_PRODUCT)
        index.train(dataset.base)
        index.add(dataset.base)
        write(index, folder)

    def load(self, dataset: Dataset, folder: Path) -> None:
        self.index = read(folder)

    def settings(self, dataset: Dataset, where: Filter) -> Iterator[Setting]:
        selector = bitmap_selector(dataset, where)
        counts = _probe_counts(dataset, where, self.index.nlist, FINE_SIXTEENTHS)
        for nprobe in sorted({USUAL_PROBES, *counts}):
            search = searcher(self.index, faiss.SearchParametersIVF(nprobe=nprobe, sel=selector))
            yield Setting(f"nprobe={nprobe}", search, always=nprobe == USUAL_PROBES)


class _GraphRoutedIvf(System):
    """Many short lists with a graph over their centres: IVF16384_HNSW32 at 12.1M rows.

    The metric is L2, which ranks unit vectors as the dot product does. Its error on a quantised
    residual scales with the query's distance to the centre, not with the query's length.
    """

    codes: str

    def build(self, dataset: Dataset, folder: Path) -> None:
        lists = 2 ** round(math.log2(4 * math.sqrt(dataset.rows)))
        factory = f"IVF{lists}_HNSW32,{self.codes}"
        self.name = f"FAISS {factory}"
        index = faiss.index_factory(dataset.dimensions, factory, faiss.METRIC_L2)
        ivf = faiss.extract_index_ivf(index)
        ivf.cp.max_points_per_centroid = 64
        faiss.downcast_index(ivf.quantizer).hnsw.efSearch = 32
        index.train(dataset.base)
        index.add(dataset.base)
        write(index, folder)

    def load(self, dataset: Dataset, folder: Path) -> None:
        self.index = read(folder)
        self.ivf = faiss.extract_index_ivf(self.index)
        self.graph = faiss.downcast_index(self.ivf.quantizer)

    def _routes(self, dataset: Dataset, where: Filter) -> Iterator[tuple[str, str, Any]]:
        """Ways to choose lists, each as a sweep, a label and the search parameters."""
        selector = bitmap_selector(dataset, where)
        counts = _probe_counts(dataset, where, self.ivf.nlist, COARSE_SIXTEENTHS)
        if is_narrow(dataset, where):
            # To rank thousands of centres, a scan is faster than the graph and misses none.
            self.ivf.quantizer = self.graph.storage
            try:
                for nprobe in counts:
                    params = faiss.SearchParametersIVF(nprobe=nprobe, sel=selector)
                    yield "scan", f"nprobe={nprobe}", params
            finally:
                self.ivf.quantizer = self.graph
            return
        for beam in (1, 2) if selector is None else (1,):
            for nprobe in counts:
                ef = beam * max(nprobe, 8)
                route = faiss.SearchParametersHNSW(efSearch=ef)
                params = faiss.SearchParametersIVF(
                    nprobe=nprobe, sel=selector, quantizer_params=route
                )
                yield f"beam {beam}", f"nprobe={nprobe} efSearch={ef}", params


class IvfFastScan(_GraphRoutedIvf):
    name = "FAISS IVF fast scan"
    codes = "PQ32x4fsr,RFlat"

    def settings(self, dataset: Dataset, where: Filter) -> Iterator[Setting]:
        for k_factor in (4, 8, 16) if where.sql is None else (8,):
            for sweep, label, route in self._routes(dataset, where):
                params = faiss.IndexRefineSearchParameters(
                    k_factor=k_factor, base_index_params=route
                )
                search = searcher(self.index, params)
                yield Setting(f"{label} k_factor={k_factor}", search, f"{sweep} {k_factor}")


class IvfSq8(_GraphRoutedIvf):
    name = "FAISS IVF SQ8"
    codes = "SQ8"

    def settings(self, dataset: Dataset, where: Filter) -> Iterator[Setting]:
        for sweep, label, params in self._routes(dataset, where):
            yield Setting(label, searcher(self.index, params), sweep)
