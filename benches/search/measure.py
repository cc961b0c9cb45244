"""Measures recall and time over a system's settings."""

import gc
import math
import os
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from . import systems
from .arrays import Floats, Ids, K
from .build import index_folder
from .dataset import Dataset
from .results import Point
from .system import Search, Setting

ENOUGH_RECALL = 0.995
WARM_UP_SECONDS = 0.4
TIMED_SECONDS = 0.8
MIN_QUERIES = 100


def measure(dataset_folder: Path, key: str, query_count: int) -> list[Point]:
    """Runs every filter. The process is held to one core, as some systems start their own pools."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    dataset, system = Dataset(dataset_folder), systems.create(key)
    system.load(dataset, index_folder(dataset, key))
    queries = dataset.queries[:query_count]
    points = []
    for where in dataset.filters:
        settings = system.settings(dataset, where)
        for point in _sweep(where.name, settings, queries, dataset.truth(where)):
            print(
                f"  {point.filter:<10} {point.label:<44} recall {point.recall:.3f} "
                f"{point.mean_us:>10,.1f} us over {point.queries} queries",
                flush=True,
            )
            points.append(point)
    return points


def _sweep(where: str, settings: Iterable[Setting], queries: Floats, truth: Ids) -> Iterator[Point]:
    """A sweep stops when its recall is enough, or when it is slower than one whose recall was."""
    stopped: set[str] = set()
    fastest_enough = math.inf
    for setting in settings:
        if setting.sweep in stopped and not setting.always:
            continue
        _run(setting.search, queries, WARM_UP_SECONDS, at_least=1)
        answers, micros = _run(setting.search, queries, TIMED_SECONDS, at_least=MIN_QUERIES)
        hits = sum(
            len(np.intersect1d(ids, right)) for ids, right in zip(answers, truth, strict=False)
        )
        recall, mean = hits / (K * len(answers)), float(np.mean(micros))
        p50, p99 = np.percentile(micros, [50, 99])
        yield Point(where, setting.label, len(answers), recall, mean, float(p50), float(p99))
        if recall > ENOUGH_RECALL:
            fastest_enough = min(fastest_enough, mean)
        if mean >= fastest_enough or recall > ENOUGH_RECALL:
            stopped.add(setting.sweep)


def _run(
    search: Search, queries: Floats, seconds: float, at_least: int
) -> tuple[list[Ids], list[float]]:
    """Answers and microseconds for as many queries as fit in `seconds`."""
    answers: list[Ids] = []
    micros: list[float] = []
    deadline = time.perf_counter() + seconds
    gc.disable()
    try:
        for query in queries:
            start = time.perf_counter()
            found = search(query)
            end = time.perf_counter()
            answers.append(_top_ids(found))
            micros.append((end - start) * 1e6)
            if end > deadline and len(answers) >= at_least:
                break
    finally:
        gc.enable()
    return answers, micros


def _top_ids(found: ArrayLike) -> Ids:
    """A copy, because a system may reuse its result buffer."""
    return np.asarray(found).astype(np.int64).ravel()[:K]
