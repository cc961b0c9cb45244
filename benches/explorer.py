"""The explorer in Chromium, beside the arithmetic alone in NumPy and scikit-learn.

    python -m benches.explorer DB TABLE [--year 2023]

Our time runs from the navigation or the click until the whole map is on the canvas. The peer has the
same vectors in memory already, as float32, and draws nothing. Both may use every core. The labels go
into a linked copy of DB. It needs Linux, Chromium and the release build of the command.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from playwright.sync_api import Browser, Page, sync_playwright
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression

from benches.command import COMMAND, literal, run

STARTS = 3
CLICKS = 12
CLASSES = ["first", "second", "third", "fourth"]

# The peer fits its components to so many rows.
PCA_ROWS = 20_000

# What follows a map, such as its ranked list, has this long to finish before the next click.
PAUSE_MS = 1500

BROWSER_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]
NOTE_CLICKS = "addEventListener('pointerup', (event) => { window.clicked = event.timeStamp }, true)"
DRAWN_SINCE = """(start) => {
    const drawn = performance.getEntriesByName('drawn').find((mark) => mark.startTime > start);
    return drawn ? drawn.startTime - start : null;
}"""


@contextmanager
def explorer(database: Path, browser: Browser, view: str) -> Iterator[Page]:
    """A new server, which has nothing kept, and a new page of it."""
    command = [str(COMMAND), "explore", str(database), "--no-open"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        try:
            page.add_init_script(NOTE_CLICKS)
            page.goto(f"{server.stdout.readline().strip()}#{view}")
            yield page
        finally:
            page.close()
            server.terminate()


def milliseconds_to_map(page: Page, start: float) -> float:
    taken = page.wait_for_function(DRAWN_SINCE, arg=start, polling=200).json_value()
    page.wait_for_timeout(PAUSE_MS)
    return float(taken)


def click(page: Page, rng: np.random.Generator) -> float:
    """Clicks somewhere in the middle of the map, and gives the time of that by the page's clock."""
    box = page.locator("canvas#map").bounding_box()
    assert box
    across, down = rng.uniform(0.38, 0.62, 2)
    page.mouse.click(box["x"] + across * box["width"], box["y"] + down * box["height"])
    return float(page.evaluate("window.clicked"))


def time_first_map(database: Path, browser: Browser, view: str) -> list[float]:
    times = []
    for _ in range(STARTS):
        with explorer(database, browser, view) as page:
            times.append(milliseconds_to_map(page, 0))
    return times


def time_similarity(database: Path, browser: Browser, view: str) -> list[float]:
    rng = np.random.default_rng(0)
    with explorer(database, browser, f"{view}&screen=similar") as page:
        milliseconds_to_map(page, 0)
        return [milliseconds_to_map(page, click(page, rng)) for _ in range(CLICKS)]


def time_labels(database: Path, browser: Browser, view: str) -> list[float]:
    rng = np.random.default_rng(1)
    times = []
    with explorer(database, browser, f"{view}&screen=label") as page:
        milliseconds_to_map(page, 0)
        for name in CLASSES:
            page.get_by_label("New class").fill(name)
            page.keyboard.press("Enter")
            for _ in range(CLICKS // 3):
                clicked = click(page, rng)
                # One class makes no map.
                if name == CLASSES[0]:
                    page.wait_for_timeout(PAUSE_MS)
                else:
                    times.append(milliseconds_to_map(page, clicked))
    return times


def read_vectors(database: Path, query: str) -> NDArray[np.float32]:
    path = database.parent / "vectors.parquet"
    run(database, f"EXPORT ({query}) TO {literal(str(path))}")
    return np.ascontiguousarray(pl.read_parquet(path).to_numpy(), np.float32)


def time_peer(vectors: NDArray[np.float32]) -> list[float]:
    """The median milliseconds of the components, a similarity, and the classes of every row."""
    rng = np.random.default_rng(0)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)

    def some(count: int) -> NDArray[np.float32]:
        return vectors[rng.integers(len(vectors), size=count)]

    def components() -> Any:
        return vectors @ PCA(3).fit(some(PCA_ROWS)).components_.T

    def similarity() -> Any:
        return vectors @ some(1)[0]

    def classes() -> Any:
        labels = np.arange(CLICKS) % len(CLASSES)
        model = LogisticRegression().fit(some(CLICKS), labels)
        # A row for each class is much quicker than predict_proba's row for each site.
        scores = model.coef_.astype(np.float32) @ vectors.T
        scores += model.intercept_.astype(np.float32)[:, None]
        np.exp(scores, out=scores)
        return scores.argmax(axis=0), scores.max(axis=0) / scores.sum(axis=0)

    def milliseconds(work: Callable[[], Any]) -> float:
        start = time.perf_counter()
        work()
        return 1000 * (time.perf_counter() - start)

    works = [components, similarity, classes]
    return [statistics.median(milliseconds(work) for _ in range(5)) for work in works]


def main() -> None:
    cli = argparse.ArgumentParser(prog="python -m benches.explorer", description=__doc__)
    cli.add_argument("database", type=Path)
    cli.add_argument("table")
    cli.add_argument("--year", type=int, help="the year to show, if the table has several")
    args = cli.parse_args()
    view = f"table={args.table}" + (f"&year={args.year}" if args.year else "")
    query = f"SELECT embedding FROM {args.table}"
    query += f" WHERE year = {args.year}" if args.year else ""

    timers = {"First map": time_first_map, "Similarity": time_similarity, "Classes": time_labels}
    with tempfile.TemporaryDirectory(dir=args.database.resolve().parent) as folder:
        database = Path(shutil.copytree(args.database, f"{folder}/db", copy_function=os.link))
        with sync_playwright() as playwright:
            chromium = shutil.which("chromium") or shutil.which("chromium-browser")
            browser = playwright.chromium.launch(executable_path=chromium, args=BROWSER_FLAGS)
            ours = {name: timer(database, browser, view) for name, timer in timers.items()}
        vectors = read_vectors(database, query)

    print(f"{len(vectors):,} sites on the map, on {os.cpu_count()} cores")
    for (name, times), theirs in zip(ours.items(), time_peer(vectors), strict=True):
        median = statistics.median(times)
        print(
            f"{name}: {median:.0f} ms, at worst {max(times):.0f} ms; "
            f"the peer {theirs:.0f} ms ({theirs / median:.2f}x)"
        )


if __name__ == "__main__":
    main()
