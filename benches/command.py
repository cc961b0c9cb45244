"""The release build of the command, as the benchmarks run it."""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

COMMAND = Path(__file__).parent.parent / "target" / "release" / "landql"


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def run(database: Path, statement: str) -> tuple[float, float]:
    """A statement's seconds, and the most gigabytes of heap that it had in memory."""
    start, peak = time.perf_counter(), 0
    child = subprocess.Popen([COMMAND, database, "-c", statement], stdout=subprocess.DEVNULL)
    while child.poll() is None:
        heap = re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{child.pid}/status").read_text())
        peak = max(peak, int(heap[1]) if heap else 0)
        time.sleep(0.01)
    if child.returncode:
        sys.exit(f"failed: {statement}")
    return time.perf_counter() - start, peak * 1024 / 1e9


def write_and_sync(folder: Path, size: int) -> None:
    piece = os.urandom(4 << 20)
    with tempfile.TemporaryFile(dir=folder) as file:
        for _ in range(size // len(piece)):
            file.write(piece)
        os.fsync(file.fileno())
