"""Exported pages in headless Chromium, and figures as XML."""

import io
import itertools
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib import colormaps
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from scipy.cluster.hierarchy import linkage, to_tree

SIDE = 40
HOSTILE = "</script><img src=x onerror=alert(1)>&\"'"
FIT = "heat FROM t WHERE year = 2021 HOLD OUT BOX(-100.1, 36.9, -94.9, 41.1)"
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
NUMBERS = itertools.count()


def grid(side, years):
    rng = np.random.default_rng(0)
    steps = np.arange(side) / side
    lon, lat, year = (a.ravel() for a in np.meshgrid(-110 + 20 * steps, 32 + 15 * steps, years))
    elevation = 900 + 800 * np.sin(lon / 2) * np.cos(lat / 2)
    heat = 55 - lat - elevation / 150 + np.sin(lon) + rng.normal(size=lon.size) / 3
    traits = np.c_[lat - 40, lon + 100, elevation / 100, 5 * np.sin(lon), year - 2020] / 20
    axes = traits @ rng.normal(size=(5, 8)) + rng.normal(size=(lon.size, 8)) / 30
    columns = {"lon": lon, "lat": lat, "year": year, "elevation": elevation, "heat": heat}
    columns["east"] = lon + 110.001
    return columns | {f"A{index:02}": axis for index, axis in enumerate(axes.T)}


@pytest.fixture(scope="module")
def t(shell):
    shell.insert("t", grid(SIDE, [2020, 2021, 2022]))
    shell.run("ANALYZE t OPTIONS (trees = 5, epochs = 1, sample = 600)")
    return shell


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        path = shutil.which("chromium") or shutil.which("chromium-browser")
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


def export(t, query, ending, options=""):
    path = t.folder / f"{next(NUMBERS)}.{ending}"
    t.run(f"EXPORT ({query}) TO '{path}' {options}")
    return path


@pytest.fixture
def show(t, browser):
    """Opens a query's page. It must log nothing, open no dialog, and ask for nothing else."""
    page, trouble = browser.new_page(viewport={"width": 1280, "height": 1000}), []
    for event in "console", "pageerror", "dialog":
        page.on(event, trouble.append)
    page.on("request", lambda it: it.url.startswith("data:") or trouble.append(it.url))

    def show(query, options=""):
        address = export(t, query, "html", options).as_uri()
        page.goto(address)
        trouble.remove(address)
        expect(page.locator("figure[data-rows]")).to_have_count(0)
        return page

    yield show
    page.close()
    assert trouble == []


def at(box, across, down):
    return box["x"] + across * box["width"], box["y"] + down * box["height"]


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=4)
    page.mouse.up()
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")


def pixels(page, box):
    return np.asarray(Image.open(io.BytesIO(page.screenshot(clip=box))).convert("RGB"), int)


def hovered(page, point):
    page.mouse.move(*point)
    return dict(line.split(": ", 1) for line in page.locator("#tip").text_content().split("\n"))


def test_a_map_shows_each_cell_where_it_is_in_its_colour(t, show):
    page = show("SELECT lon, lat, year, east, heat FROM t")
    first, second = (image.bounding_box() for image in page.locator("image.map").all())
    assert first["y"] == second["y"] and first["x"] + first["width"] < second["x"]
    drawn = pixels(page, first)
    for across, down in (0.13, 0.12), (0.52, 0.9), (0.9, 0.47):
        tip = hovered(page, at(first, across, down))
        assert tip == hovered(page, at(second, across, down)) and tip["year"] == "2022"
        lon, lat = float(tip["lon"]), float(tip["lat"])
        assert ((lon + 110) / 19.5, (46.625 - lat) / 14.625) == pytest.approx(
            (across, down), abs=0.04
        )
        query = f"SELECT heat FROM t WHERE year = 2022 AND WITHIN 1 KM OF POINT({lon}, {lat})"
        assert float(tip["heat"]) == pytest.approx(t.columns(query)["heat"][0], rel=1e-4)
        y, x = int(down * drawn.shape[0]), int(across * drawn.shape[1])
        colour = np.median(drawn[y - 3 : y + 4, x - 3 : x + 4], axis=(0, 1))
        viridis = colormaps["viridis"]((lon + 110) / 19.5, bytes=True)[:3]
        assert colour == pytest.approx(viridis, abs=14)
    text = page.locator("main").text_content()
    assert "Denver" in text and "100°W" in text and "in its latest year" in text


def test_the_handle_drags_between_predicted_and_measured(show):
    source = "SELECT *, CASE WHEN lat < 40 THEN heat END AS part FROM t WHERE year = 2021"
    page = show(f"PREDICT part FROM ({source})")
    box = page.locator("image.measured").first.bounding_box()

    def grey():
        """The share of the north that shows no measurement."""
        north = pixels(page, box)[30:150]
        return (np.abs(north - 190).max(axis=2) < 3).mean()

    assert grey() == pytest.approx(0.44, abs=0.08)
    drag(page, at(box, 0.5, 0.5), at(box, 0.1, 0.5))
    assert grey() == pytest.approx(0.82, abs=0.08)
    drag(page, at(box, 0.1, 0.5), at(box, 1.2, 0.5))
    assert grey() < 0.01
    page.get_by_role("slider").press("ArrowLeft")
    expect(page.get_by_role("slider")).to_have_attribute("aria-valuenow", "95")


def test_buttons_take_out_the_controls_and_scores_are_those_of_validate(t, show):
    page = show(f"PREDICT {FIT}")
    names = ["As they are", "Without latitude", "Without latitude and altitude"]
    expect(page.get_by_role("button")).to_have_text(names)
    expect(page.locator(".held-out")).to_have_count(1)
    box, rows, seen = (
        page.locator("image.measured").first.bounding_box(),
        t.columns(f"PREDICT {FIT}"),
        [],
    )
    for name, controls in zip(names, [[], ["lat"], ["lat", "elevation"]], strict=True):
        page.get_by_role("button", name=name, exact=True).click()
        seen.append(pixels(page, box))
        clause = f"CONTROLLING FOR {', '.join(controls)}" if controls else ""
        scores = t.columns(f"SELECT r, r_low, r_high, n FROM (VALIDATE {FIT} {clause})")
        cells = [name]
        for r, low, high, n in zip(*scores.values(), strict=True):
            cells += [f"{r:.3f} ({low:.3f} to {high:.3f})", f"{n:,}"]
        expect(page.locator("tr.current td")).to_have_text(cells)
        if controls:
            tip, design = (
                hovered(page, at(box, 0.3, 0.3)),
                np.column_stack([np.ones(SIDE**2), *(rows[c] for c in controls)]),
            )
            row = np.hypot(
                rows["lon"] - float(tip["lon"]), rows["lat"] - float(tip["lat"])
            ).argmin()
            for side in "measured", "predicted":
                left = rows[side] - design @ np.linalg.lstsq(design, rows[side])[0]
                assert float(tip[f"{side}, {name.lower()}"]) == pytest.approx(left[row], rel=1e-3)
    assert all(np.abs(a - b).mean() > 5 for a, b in itertools.pairwise(seen))
    named = show(f"PREDICT {FIT} CONTROLLING FOR east")
    expect(named.get_by_role("button")).to_have_text(["As they are", "Without east"])


@pytest.mark.parametrize("side", [SIDE, 388])
def test_a_brush_lights_its_cells(t, show, side):
    t.insert(f"grid{side}", grid(side, [2021]))
    page, query = show(f"PREDICT heat FROM grid{side}"), f"PREDICT heat FROM grid{side}"
    box, scatter = (
        page.locator(f"image.{name}").first.bounding_box() for name in ("map", "scatter")
    )
    before = pixels(page, box)
    drag(page, at(scatter, 0.6, 0.995), at(scatter, 0.999, 0.001))
    rows = t.columns(f"SELECT measured, predicted FROM ({query})")
    low, high = min(map(min, rows.values())), max(map(max, rows.values()))
    hot = rows["measured"] > low + (0.6 * 1.08 - 0.04) * (high - low)
    picked = int(page.locator("output").text_content().split()[0].replace(",", ""))
    assert picked == pytest.approx(hot.sum(), rel=0.03)
    kept = (np.abs(pixels(page, box) - before).max(axis=2) < 3)[20:-20, 20:-20]
    assert kept.mean() == pytest.approx(hot.mean(), abs=0.05)
    assert kept[:60].mean() < 0.1 and kept[-60:].mean() > 0.6
    drag(page, at(scatter, 0.1, 0.1), at(scatter, 0.1, 0.1))
    assert (np.abs(pixels(page, box) - before).max(axis=2) < 3).mean() > 0.99


PICTURES = {
    "SELECT heat FROM t SIMILAR TO POINT(-100, 40) DISTINCT SITES": "similarity",
    "CHANGE FROM t BETWEEN 2020 AND 2022": "Change in the embedding",
    "CLUSTER FROM t WHERE year = 2020 OPTIONS (k = 5)": "Clusters",
    "SELECT lon, lat, PC1, PC2, PC3 FROM t": "PC3 as blue",
    "SELECT (lon + 460) % 360 - 180 AS lon, lat FROM t": "175°W",
    "SELECT 179.5 AS lon, 0 AS lat": "from Tarawa",
    "PREDICT warm FROM (SELECT *, heat > 10 AS warm FROM t)": "warm, predicted",
    f"PREDICT {FIT}": "Without latitude and altitude",
    "CORRELATE DIMENSIONS WITH VARIABLES FROM t": "heat, A07: ",
    "CORRELATE DIMENSIONS WITH heat FROM t BY year OPTIONS (intervals = true)": "A07, heat, 2021: ",
    f"VALIDATE elevation, {FIT}": "heat. Held out: ",
    "SHOW DICTIONARY t": "Transformer",
    "SHOW IMPORTANCE t": "fall in R²",
    "SHOW STABILITY t": "2022, 2020: ",
    "SHOW ATTENTION t": "A07, A00: ",
}


@pytest.mark.parametrize("query", PICTURES)
def test_each_kind_of_result_has_a_page_and_a_figure(t, show, query):
    word = PICTURES[query]
    assert word in show(query).locator("main").text_content()
    assert word in "".join(ElementTree.parse(export(t, query, "svg")).getroot().itertext())


def test_a_heat_map_is_in_the_order_of_scipys_clusters(t):
    query = "CORRELATE DIMENSIONS WITH VARIABLES FROM t"
    tips = ElementTree.parse(export(t, query, "svg")).findall(".//{*}g/{*}title")
    order = [int(tip.text.split(", A")[1][:2]) for tip in tips[:8]]
    nodes = to_tree(
        linkage(t.columns(f"{query} ORDER BY x, y")["r"].reshape(8, 3), "average"), True
    )[1]
    for places in ([order.index(axis) for axis in node.pre_order()] for node in nodes):
        assert max(places) - min(places) == len(places) - 1


def test_table_text_stays_text(t, show):
    text, name = "'" + HOSTILE.replace("'", "''") + "'", '"' + HOSTILE.replace('"', '""') + '"'
    source = (
        f"(SELECT lon, lat, heat AS {name}, {text} AS kind, embedding FROM t WHERE year = 2021)"
    )
    for verb in "SELECT *", f"PREDICT {name}", f"VALIDATE {name}", f"CORRELATE A00 WITH {name}":
        page = show(f"{verb} FROM {source}", f"OPTIONS (title = {text})")
        assert page.title() == page.locator("h1").text_content() == HOSTILE
        assert page.locator("img").count() == 0 and page.locator("script").count() == 1
        if page.locator("image.map").count():
            box = page.locator("image.map").first.bounding_box()
            assert hovered(page, at(box, 0.3, 0.5))["kind"] == HOSTILE
        figure = ElementTree.parse(export(t, f"{verb} FROM {source}", "svg"))
        assert "</script><img" in "".join(figure.getroot().itertext())
        assert not figure.findall(".//{*}img") + figure.findall(".//{*}script")


@pytest.mark.parametrize(
    "query, cause",
    [
        ("SELECT heat FROM t", "needs the columns lon and lat"),
        ("SELECT * FROM t WHERE year = 1", "no rows to draw"),
        ("SELECT NULL AS lon, 1 AS lat", "no row has coordinates"),
    ],
)
def test_a_refusal_leaves_the_old_file(t, query, cause):
    path = export(t, "SELECT lon, lat FROM t", "svg")
    old, command = path.read_bytes(), [t.command, t.path, "-c", f"EXPORT ({query}) TO '{path}'"]
    assert cause in subprocess.run(command, check=False, capture_output=True, text=True).stderr
    assert path.read_bytes() == old
