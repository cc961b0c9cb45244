"""The release build of the command, as the benchmarks run it."""

import re
import subprocess
import sys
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
