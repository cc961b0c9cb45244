"""A small database whose answers NumPy knows, and a browser tab on its explorer."""

from contextlib import contextmanager
from urllib.parse import parse_qsl, urlencode, urlsplit

import numpy as np
import pandas as pd
from matplotlib import colormaps
from playwright.sync_api import expect
from rasters import BOTTOM_UP, Db, centres, decode, encode, flat, write

SIDE = 36
COVERS = ["water", "forest", "grass"]
MARKUP = "<img src=x onerror=alert(1)>&'\""
ODD_NAME = '<b>odd "name"'

# The whole raster, at about 15 pixels of screen to one of its own.
OVER_RASTER = "-122.99796,37.75022,17.50"

READ_PIXELS = """(canvas, positions) => {
  const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
  copy.drawImage(canvas, 0, 0);
  const { data, width } = copy.getImageData(0, 0, canvas.width, canvas.height);
  const starts = positions.map(([x, y]) => 4 * (Math.floor(y) * width + Math.floor(x)));
  return starts.map((start) => [...data.subarray(start, start + 3)]);
}"""


class Raster:
    """`px`: 10 m pixels at sea, in three strips of cover. In 2023 some forest is cleared."""

    def __init__(self):
        rng = np.random.default_rng(0)
        self.rows, self.columns = np.indices((SIDE, SIDE)).reshape(2, -1)
        self.sites = centres(BOTTOM_UP, "EPSG:32610", SIDE, SIDE)
        strips = self.columns // 12
        self.is_cleared = (strips == 1) & (self.rows >= 28)
        self.cover = {2022: strips, 2023: np.where(self.is_cleared, 2, strips)}

        kinds = rng.normal(size=(3, 64))
        self.codes, self.vectors = {}, {}
        for year, cover in self.cover.items():
            vectors = kinds[cover] + 0.4 * rng.normal(size=(SIDE * SIDE, 64))
            self.codes[year] = encode(unit(vectors)).T.reshape(64, SIDE, SIDE)
            self.vectors[year] = flat(decode(self.codes[year]))

    def index(self, column, row):
        return row * SIDE + column

    def site(self, column, row):
        return self.sites[self.index(column, row)]

    def similarity(self, column, row):
        vectors = unit(self.vectors[2023])
        return vectors @ vectors[self.index(column, row)]


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def make_farms():
    """`farms`: a grid of named sites in the United States, with a variable, in three years."""
    rng = np.random.default_rng(1)
    grid = np.meshgrid(np.arange(-110, -90.0), np.arange(33, 46.0), [2021, 2022, 2023])
    lon, lat, year = (part.ravel() for part in grid)
    heat = np.round(55 - lat + np.sin(lon) + (year - 2021) / 4, 2)
    traits = np.c_[heat - 15, lon + 100, np.full(len(lon), 9)]
    vectors = unit(traits @ rng.normal(size=(3, 8)) + rng.normal(size=(len(lon), 8)))
    farms = pd.DataFrame({"lon": lon, "lat": lat, "year": year, "heat": heat})
    farms["name"] = [f"{MARKUP} {x:.0f} {y:.0f}" for x, y in zip(lon, lat, strict=True)]
    return farms.assign(**{f"A{axis:02}": vectors[:, axis] for axis in range(8)})


PX, FARMS = Raster(), make_farms()


def make_database(folder):
    """Besides those two, `survey` has labelled points of `px`, and one table has no coordinates."""
    db = Db(folder)
    for year, codes in PX.codes.items():
        write(folder / f"{year}.tif", codes, nodata=-128)
    FARMS.to_csv(folder / "farms.csv", index=False)
    survey = pd.DataFrame(PX.sites, columns=["lon", "lat"])
    survey["cover"] = np.array(COVERS)[PX.cover[2023]]
    survey[::17].to_csv(folder / "survey.csv", index=False)

    odd_name = ODD_NAME.replace('"', '""')
    db.run(
        "IMPORT '2022.tif' INTO px OPTIONS (year = 2022); "
        "IMPORT '2023.tif' INTO px OPTIONS (year = 2023); "
        "IMPORT 'farms.csv' INTO farms; IMPORT 'survey.csv' INTO survey; "
        f'CREATE TABLE "{odd_name}" AS SELECT 7 AS n'
    )
    return db


def mercator(places):
    lon, lat = np.radians(np.asarray(places, dtype=float)).T
    return np.stack([lon, -np.arcsinh(np.tan(lat))], axis=-1) / (2 * np.pi)


def on_viridis(colours):
    """How far along the scale each colour is."""
    scale = 255 * colormaps["viridis"](np.arange(256))[:, :3]
    return np.abs(colours[:, None] - scale).sum(axis=2).argmin(axis=1)


def follows(colours, values):
    """Whether colours on viridis show some values, but for the few that are under a mark."""
    low, high = np.quantile(values, [0.01, 0.99])
    expected = 255 * np.clip((values - low) / (high - low), 0, 1)
    steps = on_viridis(colours)
    line = np.polyfit(expected, steps, 1)
    return line[0] > 0.6 and np.mean(np.abs(np.polyval(line, expected) - steps) < 12) > 0.9


class Tab:
    """`trouble` gathers errors, dialogs, and requests for other hosts, which are never sent."""

    def __init__(self, browser, url, **device):
        device = {"viewport": {"width": 1200, "height": 760}} | device
        self.url, self.trouble = url, []
        self.page = browser.new_page(reduced_motion="reduce", **device)
        self.page.set_default_timeout(20_000)
        self.page.on("console", self._log)
        for event in "pageerror", "dialog":
            self.page.on(event, self.trouble.append)
        self.page.route("https://**", self._refuse)
        self.map = self.page.locator("canvas#map")

    def _log(self, message):
        # The browser itself logs each statement that is refused.
        if "status of 400" not in message.text:
            self.trouble.append(message.text)

    def _refuse(self, route):
        self.trouble.append(route.request.url)
        route.abort()

    def close(self):
        self.page.close()
        assert self.trouble == []

    def go(self, **view):
        self.page.goto(f"{self.url}#{urlencode(view)}")

    def open(self, **view):
        """By default on the raster. It returns once the map is drawn."""
        self.go(**(view if "table" in view else {"table": "px", "at": OVER_RASTER} | view))
        self.wait_for_map()

    def wait_for_map(self):
        self.page.wait_for_selector("body[data-drawn]")

    @contextmanager
    def redrawing(self):
        """Waits for the map that the block asks for."""
        self.page.evaluate("performance.clearMarks()")
        yield
        self.page.wait_for_function("() => performance.getEntriesByName('drawn').length > 0")

    @property
    def view(self):
        return dict(parse_qsl(urlsplit(self.page.evaluate("location.href")).fragment))

    @property
    def statement(self):
        return self.page.get_attribute("body", "data-drawn")

    def positions(self, places):
        """Where places are on the canvas, by the camera in the address."""
        *centre, zoom = map(float, self.view["at"].split(","))
        box = self.map.bounding_box()
        middle = np.array([box["width"], box["height"]]) / 2
        return middle + (mercator(places) - mercator(centre)) * 256 * 2**zoom

    def position(self, place):
        return dict(zip("xy", self.positions(place), strict=True))

    def click(self, place, **how):
        self.map.click(position=self.position(place), force=True, **how)

    def colours(self, places):
        self.page.evaluate("() => new Promise(requestAnimationFrame)")
        return np.array(self.map.evaluate(READ_PIXELS, self.positions(places).tolist()))

    def legend(self):
        """Each class's colour."""
        colours = {}
        for item in self.page.locator("#legend .class").all():
            css = item.locator(".swatch").evaluate("swatch => swatch.style.background")
            colours[item.inner_text()] = [int(part) for part in css[4:-1].split(",")]
        return colours

    def classes(self, places):
        """The class that the legend gives to the colour at each place, or "" for none."""
        names = {tuple(colour): name for name, colour in self.legend().items()}
        return np.array([names.get(tuple(colour), "") for colour in self.colours(places)])

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def choose(self, label, value):
        with self.redrawing():
            self.page.get_by_label(label, exact=True).select_option(value)

    def answer(self, heading):
        """A part of the panel, once its statement has run."""
        part = self.page.locator(f'.answer[aria-label="{heading}"]:not([aria-busy])')
        part.wait_for()
        return part

    def save(self, name, folder):
        self.button("Save").click()
        with self.page.expect_download() as download:
            self.page.locator("#save-menu").get_by_text(name, exact=True).click()
        path = folder / download.value.suggested_filename
        download.value.save_as(path)
        expect(self.page.locator("#save-menu")).to_be_hidden()
        return path
