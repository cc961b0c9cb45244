"""Exported pages in headless Chromium, and figures as XML, PNG and PDF."""

import base64
import io
import itertools
import re
import shutil
import subprocess
from xml.etree import ElementTree

import geopandas as gpd
import landql
import numpy as np
import pytest
import shapely
from matplotlib import colormaps
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from scipy.cluster.hierarchy import linkage, to_tree
from scipy.spatial.distance import pdist
from scipy.stats import spearmanr

SIDE = 40
HOSTILE = "</script><img src=x onerror=alert(1)>&\"'"
FIT = "heat FROM t WHERE year = 2021 HOLD OUT BOX(-100.1, 36.9, -94.9, 41.1)"
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
DESKTOP = {"viewport": {"width": 1280, "height": 1000}}
PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}
CORRELATE = "CORRELATE DIMENSIONS WITH VARIABLES FROM t"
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
    yield from pages(t, browser, DESKTOP)


@pytest.fixture
def show_on_phone(t, browser):
    yield from pages(t, browser, PHONE)


def pages(t, browser, device):
    """Opens a query's page. It must log nothing, open no dialog, and ask for nothing else."""
    page, trouble = browser.new_page(**device), []
    for event in "console", "pageerror", "dialog":
        page.on(event, trouble.append)
    page.on("request", lambda it: it.url.startswith("data:") or trouble.append(it.url))

    def show(query, options=""):
        address = export(t, query, "html", options).as_uri()
        page.goto(address)
        trouble.remove(address)
        expect(page.locator("figure[data-rows]")).to_have_count(0)
        settle(page)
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
    settle(page)


def settle(page):
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
    settle(page)


def map_box(page):
    return page.locator(".map canvas").first.bounding_box()


def pixels(page, box):
    return np.asarray(Image.open(io.BytesIO(page.screenshot(clip=box))).convert("RGB"), int)


def values_in(tip):
    expect(tip).to_be_visible()
    return dict(line.split(": ", 1) for line in tip.text_content().split("\n"))


def hovered(page, point):
    page.mouse.move(*point)
    return values_in(page.locator("#tip"))


def kept(page):
    return values_in(page.locator("#kept"))


def place(tip):
    return np.array([float(tip["lon"]), float(tip["lat"])])


def counted(page):
    """How many rows or sites the page says are lit."""
    return int(page.locator("output").text_content().split()[0].replace(",", ""))


def listed(page):
    """The labels and the numbers of the list beside the picture."""
    numbers = page.locator("aside b").all_text_contents()
    numbers = [float(number.replace("−", "-")) for number in numbers]
    return page.locator("aside span").all_text_contents(), numbers


def test_a_map_shows_each_cell_where_it_is_in_its_colour(t, show):
    page = show("SELECT lon, lat, year, east, heat FROM t")
    first, second = (image.bounding_box() for image in page.locator(".map canvas").all())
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
    box = map_box(page)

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
    expect(page.locator("nav button")).to_have_text(names)
    box, rows, seen = map_box(page), t.columns(f"PREDICT {FIT}"), []
    for name, controls in zip(names, [[], ["lat"], ["lat", "elevation"]], strict=True):
        page.get_by_role("button", name=name, exact=True).click()
        settle(page)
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
    expect(named.locator("nav button")).to_have_text(["As they are", "Without east"])


@pytest.mark.parametrize("side", [SIDE, 388])
def test_a_brush_lights_its_cells(t, show, side):
    t.insert(f"grid{side}", grid(side, [2021]))
    page, query = show(f"PREDICT heat FROM grid{side}"), f"PREDICT heat FROM grid{side}"
    box, scatter = map_box(page), page.locator(".plot canvas").bounding_box()
    before = pixels(page, box)
    drag(page, at(scatter, 0.6, 0.995), at(scatter, 0.999, 0.001))
    rows = t.columns(f"SELECT measured, predicted FROM ({query})")
    low, high = min(map(min, rows.values())), max(map(max, rows.values()))
    hot = rows["measured"] > low + (0.6 * 1.08 - 0.04) * (high - low)
    assert counted(page) == pytest.approx(hot.sum(), rel=0.03)
    same = (np.abs(pixels(page, box) - before).max(axis=2) < 3)[20:-20, 20:-20]
    assert same.mean() == pytest.approx(hot.mean(), abs=0.05)
    assert same[:60].mean() < 0.1 and same[-60:].mean() > 0.6
    drag(page, at(scatter, 0.1, 0.1), at(scatter, 0.1, 0.1))
    assert (np.abs(pixels(page, box) - before).max(axis=2) < 3).mean() > 0.99


def test_keys_move_and_size_the_brush(t, show):
    page, query = show("PREDICT heat FROM t"), "PREDICT heat FROM t"
    sides = np.column_stack([*t.columns(f"SELECT measured, predicted FROM ({query})").values()])
    shares = ((sides - sides.min()) / np.ptp(sides) + 0.04) / 1.08
    while not page.evaluate("document.activeElement.matches('.plot canvas')"):
        page.keyboard.press("Tab")

    for keys, low, high in [
        (["Enter"], [0.4, 0.4], [0.6, 0.6]),
        (["ArrowRight", "ArrowRight", "ArrowUp"], [0.5, 0.45], [0.7, 0.65]),
        (["Shift+ArrowLeft", "Shift+ArrowUp"], [0.5, 0.45], [0.65, 0.7]),
    ]:
        press(page, *keys)
        inside = ((shares >= low) & (shares <= high)).all(axis=1)
        assert counted(page) == pytest.approx(inside.sum(), abs=2)
    press(page, "Escape")
    expect(page.locator("output")).not_to_contain_text("picked")


def test_a_map_zooms_until_one_small_cell_can_be_read(t, show):
    t.insert("fine", grid(250, [2021]))
    page, cell = show("SELECT lon, lat, heat FROM fine"), np.array([20, 15]) / 250
    assert (t.folder / page.url.split("/")[-1]).stat().st_size < 12 * 250**2
    x, y = map(round, at(map_box(page), 0.4, 0.3))
    start = place(hovered(page, (x, y)))
    for _ in range(4):
        page.mouse.wheel(0, -240)
        settle(page)
    tip = hovered(page, (x, y))
    assert place(tip) == pytest.approx(start)

    # The whole grid and a twentieth to spare had filled the map's height.
    height = 2**4 * map_box(page)["height"] / (249 * 1.05 + 2 * 0.025 * 249 * 0.03)
    assert place(hovered(page, (x, y + 3 * height))) == pytest.approx(start - [0, 3] * cell)
    drag(page, (x, y), (x + 200, y + 100))
    page.mouse.click(x + 200, y + 100)
    assert kept(page) == tip
    labels = [label.bounding_box() for label in page.locator(".map .lon").all()]
    assert min(b["x"] - a["x"] - a["width"] for a, b in itertools.pairwise(labels)) > 30
    query = f"SELECT heat FROM fine WHERE WITHIN 1 KM OF POINT({tip['lon']}, {tip['lat']})"
    assert float(tip["heat"]) == pytest.approx(t.columns(query)["heat"][0], rel=1e-4)

    page.get_by_role("button", name="Show the whole map").click()
    page.keyboard.press("Escape")
    assert place(hovered(page, (x, y))) == pytest.approx(start)


def test_keys_go_from_cell_to_cell_and_the_map_follows(show):
    page, cell = show("SELECT lon, lat, heat FROM t"), np.array([20, 15]) / SIDE
    press(page, "Tab", "Enter")
    start = place(kept(page))
    press(page, *["+"] * 3, *["ArrowRight"] * 12, *["ArrowUp"] * 2, "ArrowLeft")
    assert place(kept(page)) == pytest.approx(start + [11, 2] * cell)
    press(page, "Escape")
    expect(page.locator("#kept")).to_be_hidden()


def test_twenty_classes_differ_and_the_legend_lights_one(t, show):
    source = (
        "SELECT lon, lat, CAST(floor(lon + 110) AS INTEGER) AS cluster FROM t WHERE year = 2020"
    )
    page = show(source)
    swatches = page.locator(".entry i").evaluate_all("all => all.map(i => i.style.background)")
    colours = np.array([re.findall(r"\d+", swatch) for swatch in swatches], int)
    assert len(colours) == 20 and pdist(colours).min() > 40

    def shares():
        """How much of the map has each class's colour."""
        drawn = pixels(page, map_box(page))
        return np.array([(drawn == colour).all(axis=2).mean() for colour in colours])

    before = shares()
    assert before.min() > 0.015
    page.get_by_role("button", name="13", exact=True).press("Enter")
    settle(page)
    assert shares() == pytest.approx(before * (np.arange(20) == 13), abs=0.001)
    assert counted(page) == (t.columns(source)["cluster"] == 13).sum()
    press(page, "Enter")
    assert shares() == pytest.approx(before, abs=0.001)


def test_on_a_phone_a_tap_keeps_a_value_and_a_pinch_zooms(t, show_on_phone):
    page = show_on_phone("SELECT lon, lat, heat FROM t")
    x, y = at(map_box(page), 0.5, 0.5)

    def tapped(dx):
        # Two quick taps in one place would zoom.
        page.touchscreen.tap(x + dx, y)
        return place(kept(page))[0]

    before = tapped(100) - tapped(-100)
    assert before == pytest.approx(200 / map_box(page)["width"] * 20.5, abs=1)
    touches = page.context.new_cdp_session(page)
    for kind, gap in ("touchStart", 20), ("touchMove", 50), ("touchMove", 80), ("touchEnd", 0):
        fingers = [{"x": x + side * gap, "y": y, "id": side + 1} for side in (-1, 1) if gap]
        touches.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    settle(page)
    assert tapped(100) - tapped(-100) == pytest.approx(before / 4, abs=0.6)

    page = show_on_phone(CORRELATE)
    page.locator(".phone .cells [data-series]").nth(4).tap()
    ((pair, r),) = kept(page).items()
    assert float(r) == pytest.approx(correlations(t)[pair], abs=1e-3)


def test_the_best_hits_are_listed_and_found_on_the_map(t, show):
    query = "SELECT * FROM t SIMILAR TO POINT(-100, 40) WHERE year = 2021 LIMIT 300"
    page, hits = show(query), t.columns(f"SELECT lon, lat, similarity FROM ({query})")
    best = np.argsort(-hits["similarity"], kind="stable")[:10]
    assert listed(page)[1] == pytest.approx(hits["similarity"][best], abs=1e-4)
    box = map_box(page)
    assert page.locator("aside").bounding_box()["x"] > box["x"] + box["width"]

    page.locator("aside button").nth(6).click()
    assert place(kept(page)) == pytest.approx([hits["lon"][best[6]], hits["lat"][best[6]]])


def correlations(t):
    """SciPy's rho for each cell of the heat map."""
    axes, variables = [f"A{axis:02}" for axis in range(8)], ["elevation", "heat", "east"]
    columns = t.columns(f"SELECT {', '.join(axes + variables)} FROM t")
    return {
        f"{variable}, {axis}": spearmanr(columns[variable], columns[axis]).statistic
        for variable, axis in itertools.product(variables, axes)
    }


def test_a_heat_map_lists_its_strongest_pairs_and_keys_reach_every_cell(t, show):
    page, r = show(CORRELATE), correlations(t)
    strongest = sorted(r, key=lambda pair: -abs(r[pair]))[:10]
    pairs, numbers = listed(page)
    assert pairs == strongest and numbers == pytest.approx([r[pair] for pair in pairs], abs=1e-3)

    press(page, "Tab", "Enter")
    seen = kept(page)
    there, back = ["ArrowRight"] * 7, ["ArrowLeft"] * 7
    for key in [*there, "ArrowDown", *back, "ArrowDown", *there]:
        page.keyboard.press(key)
        seen |= kept(page)
    assert {pair: float(value) for pair, value in seen.items()} == pytest.approx(r, abs=1e-3)

    page.locator("aside button").nth(2).click()
    assert list(kept(page)) == [strongest[2]]
    page.locator(".desktop [data-chooses]", has_text="heat").click()
    expect(page.locator(".desktop [data-series]:not(.dim)")).to_have_count(8)


def pdf_text(path):
    return subprocess.check_output(["pdftotext", "-raw", path, "-"], text=True)


def test_a_png_and_a_pdf_are_the_figure_at_the_size_for_print(t, browser):
    query, title = "SELECT lon, lat, heat FROM t", "OPTIONS (title = 'Ελλάδα <b>&amp; Montréal')"
    svg, png, pdf = (export(t, query, ending, title) for ending in ("svg", "PNG", "pdf"))
    image = Image.open(png)
    assert image.width == 2160 and image.info["dpi"] == pytest.approx((300, 300), abs=0.01)
    assert "Ελλάδα <b>&amp; Montréal" in pdf_text(pdf) and "Denver" in pdf_text(pdf)

    page = browser.new_page(viewport={"width": 900, "height": 900})
    page.goto(svg.as_uri())
    expected = Image.open(io.BytesIO(page.locator("svg").first.screenshot())).convert("RGB")
    page.close()
    poppler = Image.open(io.BytesIO(subprocess.check_output(["pdftoppm", "-r", "300", pdf])))
    assert poppler.size == pytest.approx(image.size, abs=2)
    for printed in image, poppler:
        shrunk = printed.convert("RGB").resize(expected.size, Image.Resampling.BOX)
        assert np.abs(np.asarray(shrunk, int) - np.asarray(expected, int)).mean() < 4


def test_a_search_gives_its_year_its_credits_and_a_scale_up_to_its_best(t):
    query = "SELECT * FROM t SIMILAR TO POINT(-100, 40) IN 2021 WHERE year = 2021 LIMIT ALL"
    words = pdf_text(export(t, query, "pdf")).split()
    assert "The map is of 2021." in " ".join(words) and "GeoNames." in words
    assert "1" in words or "1.0" in words


def test_a_map_outside_the_us_has_the_borders_of_countries(t, show):
    # Egypt meets Libya along 25 degrees east, which is the middle of this map.
    query = "SELECT * FROM (VALUES (21, 22), (29, 29)) AS corners(lon, lat)"
    page = show(query)
    drawn = pixels(page, map_box(page))
    middle = drawn.shape[1] // 2
    across = np.median(drawn[200:-200, middle - 60 : middle + 60].sum(axis=2), axis=0)
    assert across.argmin() == pytest.approx(60, abs=3) and across.min() < across[0] - 100

    root = ElementTree.parse(export(t, query, "svg")).getroot()
    frame = root.find(".//{*}g//{*}svg").attrib
    middle = int(frame["x"]) + int(frame["width"]) / 2
    spans = [0]
    for line in root.iterfind(".//{*}svg/{*}polyline"):
        x, y = np.array([point.split(",") for point in line.get("points").split()], int).T
        spans.append(np.ptp(y[abs(x - middle) < 5]) if any(abs(x - middle) < 5) else 0)
    assert max(spans) > int(frame["height"]) / 2


def test_polygons_are_filled_with_their_holes_and_the_smaller_on_top(t, show):
    ring = shapely.box(0, 0, 4, 4) - shapely.Point(2, 2).buffer(1)
    islands = shapely.box(5, 0, 6, 1) | shapely.Polygon([(5, 2), (7, 2.5), (5.5, 4)])
    shapes = [shapely.box(0.2, 0.2, 0.8, 0.8), ring, islands]
    fields = gpd.GeoDataFrame({"cluster": [0, 1, 2]}, geometry=shapes, crs=4326)
    fields.to_parquet(t.folder / "fields.parquet")
    t.run(f"IMPORT '{t.folder}/fields.parquet' INTO fields")

    query = "SELECT lon, lat, cluster FROM fields"
    page = show(query)
    image = ElementTree.parse(export(t, query, "svg")).find(".//{*}image").get("href")
    figure = Image.open(io.BytesIO(base64.b64decode(image.split(",")[1]))).convert("RGB")
    for drawn in pixels(page, map_box(page)), np.asarray(figure):
        colours = [(0, 114, 178), (230, 159, 0), (0, 158, 115)]
        masks = [(drawn == colour).all(axis=2) for colour in colours]
        # The shapes together span 7 degrees by 4.
        rows, columns = np.nonzero(np.any(masks, axis=0))
        lon = 7 * (np.arange(drawn.shape[1]) - columns.min()) / np.ptp(columns)
        lat = 4 * (rows.max() - np.arange(drawn.shape[0])) / np.ptp(rows)
        for mask, shape in zip(masks, [shapes[0], ring - shapes[0], islands], strict=True):
            inside = shapely.contains_xy(shape, lon, lat[:, None])
            assert (mask & inside).sum() / (mask | inside).sum() > 0.95


# The size on screen of the smallest text that is shown.
SMALLEST_TEXT = """Math.min(...[...document.querySelectorAll('main *')]
    .filter(it => it.checkVisibility() && it.firstChild?.nodeValue?.trim())
    .map(it => parseFloat(getComputedStyle(it).fontSize) * (it.ownerSVGElement?.getScreenCTM().a ?? 1)))
"""

PICTURES = {
    "SELECT heat FROM t SIMILAR TO POINT(-100, 40) DISTINCT SITES": "similarity",
    "CHANGE FROM t BETWEEN 2020 AND 2022": "Change in the embedding",
    "CLUSTER FROM t WHERE year = 2020 OPTIONS (k = 5)": "Clusters",
    "SELECT lon, lat, PC1, PC2, PC3 FROM t": "PC3 as blue",
    "SELECT (lon + 460) % 360 - 180 AS lon, lat FROM t": "175°W",
    "SELECT 179.5 AS lon, 0 AS lat": "from Tarawa",
    "PREDICT warm FROM (SELECT *, heat > 10 AS warm FROM t)": "warm, predicted",
    f"PREDICT {FIT}": "Without latitude and altitude",
    CORRELATE: "heat, A07: ",
    "CORRELATE DIMENSIONS WITH heat FROM t BY year OPTIONS (intervals = true)": "A07, heat, 2021: ",
    f"VALIDATE elevation, {FIT}": "heat. Held out: ",
    "SHOW DICTIONARY t": "Transformer",
    "SHOW IMPORTANCE t": "fall in R²",
    "SHOW STABILITY t": "2022, 2020: ",
    "SHOW ATTENTION t": "A07, A00: ",
}


@pytest.mark.parametrize("query", PICTURES)
def test_each_kind_of_result_has_a_page_for_a_phone_and_a_figure(t, show_on_phone, query):
    word = PICTURES[query]
    page = show_on_phone(query)
    assert word.split(": ")[0].split(", ")[0].split(".")[0] in page.locator("main").text_content()
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]
    assert page.evaluate(SMALLEST_TEXT) >= 11

    rows = landql.connect(t.path).sql(query)
    figure = rows.plot(interactive=False)
    root = ElementTree.fromstring(figure.text)
    assert word in "".join(root.itertext())

    figure.save(t.folder / "figure.pdf")
    printed = "".join(pdf_text(t.folder / "figure.pdf").split())
    assert all("".join(text.text.split()) in printed for text in root.iterfind(".//{*}text"))


def test_a_heat_map_is_in_the_order_of_scipys_clusters(t):
    query = CORRELATE
    tips = ElementTree.parse(export(t, query, "svg")).findall(".//{*}g/{*}title")
    order = [int(tip.text.split(", A")[1][:2]) for tip in tips[:8]]
    nodes = to_tree(
        linkage(t.columns(f"{query} ORDER BY x, y")["r"].reshape(8, 3), "average"), True
    )[1]
    for places in ([order.index(axis) for axis in node.pre_order()] for node in nodes):
        assert max(places) - min(places) == len(places) - 1


def test_a_variable_has_one_colour_in_a_dictionarys_bars_and_networks(t):
    rows = "('A00', 'heat', 0.9, 'east', 0.2), ('A01', 'rain', 0.5, 'heat', 0.1)"
    columns = "dimension, variable, rho, forest_variable, forest"
    query = f"SELECT *, variable AS transformer_variable, 1 AS stability FROM (VALUES {rows})"
    root = ElementTree.parse(export(t, f"{query} AS d({columns})", "svg"))
    colours = set()
    for title, mark, *_ in root.iterfind(".//{*}g[{*}title]"):
        if variable := re.search(r", (\w+):", title.text):
            colours.add((variable[1], mark.get("fill" if mark.tag.endswith("rect") else "stroke")))
    assert len(colours) == len(dict(colours)) == len({colour for _, colour in colours}) == 3


def test_table_text_stays_text(t, show):
    text, name = "'" + HOSTILE.replace("'", "''") + "'", '"' + HOSTILE.replace('"', '""') + '"'
    source = (
        f"(SELECT lon, lat, heat AS {name}, {text} AS kind, embedding FROM t WHERE year = 2021)"
    )
    for verb in "SELECT *", f"PREDICT {name}", f"VALIDATE {name}", f"CORRELATE A00 WITH {name}":
        page = show(f"{verb} FROM {source}", f"OPTIONS (title = {text})")
        assert page.title() == page.locator("h1").text_content() == HOSTILE
        assert page.locator("img").count() == 0 and page.locator("script").count() == 1
        if page.locator(".map").count():
            assert hovered(page, at(map_box(page), 0.3, 0.5))["kind"] == HOSTILE
        if verb == "SELECT *":
            assert page.locator("button.entry").text_content() == HOSTILE
        if verb.startswith("CORRELATE"):
            page.locator("aside button").click()
            assert HOSTILE in listed(page)[0][0] and HOSTILE in page.locator("#kept").text_content()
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


def test_a_figure_too_tall_to_print_is_refused(t):
    classes = "SELECT rowid AS class, 1 AS n, 1 AS precision, 1 AS recall, 1 AS f1 FROM t LIMIT 900"
    figure = landql.connect(t.path).sql(classes).plot(interactive=False)
    with pytest.raises(landql.Error, match="12 times as tall as wide"):
        figure.save(t.folder / "tall.png")
    with pytest.raises(ValueError, match="this picture is .svg or .png or .pdf"):
        figure.save(t.folder / "tall.jpg")
    assert not list(t.folder.glob("tall.*"))
