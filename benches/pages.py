"""An exported page of PREDICT in Chromium: its size, and the time to open it and to drag in it.

    python -m benches.pages DB 'PREDICT temp_mean_c FROM t WHERE year = 2023'

It needs Linux, Chromium and the release build of the command.
"""

import argparse
import shutil
import statistics
import tempfile
import time
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from benches.command import literal, run
from benches.explorer import BROWSER_FLAGS

REPEATS = 5
DRAG_STEPS = 40

# What each drag starts from, and how many pixels it goes to the right and down.
DRAGS = {"brush": (".plot canvas", 100), "handle": (".handle", 200), "map": (".map canvas", -200)}

# A page draws in one frame, which is on the screen by the next.
AFTER_DRAWING = """new Promise((done) =>
    requestAnimationFrame(() => requestAnimationFrame(() => done(performance.now()))))"""


def milliseconds_to_open(page: Page, path: Path) -> float:
    page.goto(path.as_uri())
    page.wait_for_selector(".map canvas")
    return float(page.evaluate(AFTER_DRAWING))


def milliseconds_a_step(page: Page, selector: str, distance: int) -> float:
    """Chromium takes a step only when it has drawn the one before, and at most one in a frame."""
    box = page.locator(selector).first.bounding_box()
    assert box
    x, y = box["x"] + 0.4 * box["width"], box["y"] + 0.5 * box["height"]
    page.mouse.move(x, y)
    page.mouse.down()
    start = time.perf_counter()
    page.mouse.move(x + distance, y + distance, steps=DRAG_STEPS)
    taken = time.perf_counter() - start
    page.mouse.up()
    return 1000 * taken / DRAG_STEPS


def main() -> None:
    cli = argparse.ArgumentParser(prog="python -m benches.pages", description=__doc__)
    cli.add_argument("database", type=Path)
    cli.add_argument("query")
    args = cli.parse_args()

    times: dict[str, list[float]] = {name: [] for name in ["open", *DRAGS]}
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        path = Path(folder, "page.html")
        run(args.database, f"EXPORT ({args.query}) TO {literal(str(path))}")
        print(f"size: {path.stat().st_size / 1e6:.1f} MB")

        chromium = shutil.which("chromium") or shutil.which("chromium-browser")
        browser = playwright.chromium.launch(executable_path=chromium, args=BROWSER_FLAGS)
        for _ in range(REPEATS):
            page = browser.new_page(viewport={"width": 1440, "height": 900})
            times["open"].append(milliseconds_to_open(page, path))
            # Until it is zoomed, a map has nowhere to pan.
            page.get_by_role("button", name="Zoom in").first.click()
            for name, (selector, distance) in DRAGS.items():
                times[name].append(milliseconds_a_step(page, selector, distance))
            page.close()

    for name, taken in times.items():
        print(f"{name}: {statistics.median(taken):.0f} ms, at best {min(taken):.0f} ms")


if __name__ == "__main__":
    main()
