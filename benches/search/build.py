"""Builds a system's index once, and remembers what it cost."""

import fcntl
import json
import os
import shutil
import time
from dataclasses import asdict
from pathlib import Path

from . import systems
from .dataset import Dataset
from .results import Build


class Skipped(Exception):
    """A system was left out on purpose."""


def index_folder(dataset: Dataset, key: str) -> Path:
    return dataset.folder / "indexes" / key


def build(dataset_folder: Path, key: str, rebuild: bool) -> Build:
    """Builds unless a finished index is cached. The record beside its folder marks it finished."""
    dataset, system = Dataset(dataset_folder), systems.create(key)
    if system.max_rows is not None and dataset.rows > system.max_rows:
        raise Skipped(f"too slow to build above {system.max_rows:,} rows")
    folder = index_folder(dataset, key)
    record = folder.with_suffix(".json")
    folder.parent.mkdir(exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Skipped("another run is building its index") from None
        if record.exists() and not rebuild:
            return Build(**json.loads(record.read_text()))
        record.unlink(missing_ok=True)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        system.prepare(dataset, folder)
        wall, cpu = time.perf_counter(), _cpu_seconds()
        system.build(dataset, folder)
        wall, cpu = time.perf_counter() - wall, _cpu_seconds() - cpu
        built = Build(system.name, wall, cpu, system.bytes_on_disk(folder))
        record.write_text(json.dumps(asdict(built), indent=1))
        return built


def _cpu_seconds() -> float:
    times = os.times()
    return times.user + times.system + times.children_user + times.children_system
