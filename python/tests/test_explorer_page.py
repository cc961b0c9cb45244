"""The explorer's map and all that is round it: finding, saving, touch, keys and empty states."""

import io
import re

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
from explorer_page import FARMS, MARKUP, ODD_NAME, OVER_RASTER, PX, Tab, follows
from PIL import Image
from playwright.sync_api import expect
from pyproj import Geod
from sklearn.decomposition import PCA

from explorer import Explorer, until

PHONE = {"viewport": {"width": 375, "height": 700}, "has_touch": True, "is_mobile": True}


def camera(tab):
    return [float(part) for part in tab.view.get("at", "0,0,0").split(",")]


def test_it_opens_on_the_largest_table_coloured_by_principal_components(tab):
    tab.go()
    tab.wait_for_map()
    until(lambda: "at" in tab.view)
    assert tab.view["table"] == "px"
    colours, components = tab.colours(PX.sites), PCA(2).fit_transform(PX.vectors[2023])
    for channel in range(2):
        assert abs(np.corrcoef(colours[:, channel], components[:, channel])[0, 1]) > 0.99

    # The scale bar is as long as it says.
    bar = tab.page.locator("#scale")
    ends = [PX.site(0, 0), PX.site(35, 0)]
    metres_per_pixel = Geod(ellps="WGS84").line_length(*zip(*ends, strict=True)) / np.ptp(
        tab.positions(ends)[:, 0]
    )
    metres = float(bar.inner_text().removesuffix(" m"))
    assert bar.bounding_box()["width"] * metres_per_pixel == pytest.approx(metres, rel=0.01)


def test_a_table_a_year_and_a_column_are_chosen_and_back_undoes_each(tab):
    tab.open()
    tab.choose("Table", "farms")
    tab.choose("Colour by", "heat")
    tab.choose("Year", "2021")
    until(lambda: "at" in tab.view)
    rows = FARMS.query("year == 2021")
    assert follows(tab.colours(rows[["lon", "lat"]] + 0.2), rows.heat)
    ends = tab.page.locator("#legend .ticks span").all_inner_texts()[::2]
    assert list(map(float, ends)) == pytest.approx([rows.heat.min(), rows.heat.max()], abs=0.06)

    heat = FARMS.query("lon == -101 and lat == 38").heat
    tab.map.hover(position=tab.position([-101, 38]))
    expect(tab.page.locator("#tip")).to_have_text(str(heat.iloc[0]))
    with tab.redrawing():
        tab.page.go_back()
    tab.click([-101, 38])
    expect(tab.page.locator("#callout dd")).to_have_text(str(heat.iloc[-1]))

    tab.page.go_back()
    tab.page.go_back()
    expect(tab.page.locator("body")).to_have_attribute("data-drawn", re.compile("FROM px"))
    assert camera(tab) == pytest.approx([float(part) for part in OVER_RASTER.split(",")])


def test_a_place_is_found_and_searched_from_by_keyboard_alone(tab):
    tab.open(table="farms")
    keys = tab.page.keyboard
    tab.page.get_by_role("tab", name="Map").focus()
    keys.press("ArrowDown")
    keys.press("Enter")
    until(lambda: keys.press("Tab") or tab.page.evaluate("document.activeElement.id === 'search'"))
    keys.type("wichita, ks")
    keys.press("Enter")
    until(lambda: camera(tab)[:2] == pytest.approx([-97.34, 37.69], abs=0.02))

    zoom = camera(tab)[2]
    for key in ["-", "ArrowLeft", "ArrowLeft"]:
        keys.press(key)
    west = -97.34 - 128 * 360 / (256 * 2 ** (zoom - 1))
    until(lambda: camera(tab) == pytest.approx([west, 37.69, zoom - 1], abs=0.03))
    keys.press("Enter")
    expect(tab.page.locator("#statement-text")).to_contain_text(f"POINT({round(west)}, 38)")
    # Sites are called by the table's own names for them.
    expect(tab.answer("Most similar").locator(".name").first).to_contain_text(MARKUP)


def test_a_phone_fits_every_screen_and_taps_drags_and_pinches(browser, served):
    tab = Tab(browser, served.url, **PHONE)
    tab.open(colour="A03", at="-122.99796,37.75022,16")
    tab.map.tap(position=tab.position(PX.site(9, 9)))
    value = float(tab.page.locator("#callout dd").inner_text())
    assert value == pytest.approx(PX.vectors[2023][PX.index(9, 9), 3], rel=1e-3)
    tab.button("Close").tap()

    fingers = tab.page.context.new_cdp_session(tab.page)

    def slide(start, end):
        for kind, xs in [("touchStart", start), ("touchMove", end), ("touchEnd", [])]:
            points = [{"x": x, "y": 200} for x in xs]
            fingers.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    slide([200], [136])
    until(lambda: camera(tab)[0] == pytest.approx(-122.99796 + 90 / 2**16, abs=2e-5))
    slide([150, 200], [125, 225])
    until(lambda: camera(tab)[2] == pytest.approx(17, abs=0.02))

    for screen in tab.page.get_by_role("tab").all():
        screen.tap()
        expect(screen).to_have_attribute("aria-selected", "true")
        expect(tab.map).to_be_in_viewport(ratio=1)
        assert tab.page.locator("#scroller").evaluate("it => it.scrollWidth") <= 375
    tab.close()


def test_a_view_is_saved_in_each_format(tab, tmp_path):
    tab.open(screen="similar", like="{:.6f},{:.6f},2023".format(*PX.site(18, 10)))
    similarity = PX.similarity(18, 10)
    with rasterio.open(tab.save("GeoTIFF", tmp_path)) as file:
        assert file.crs == "EPSG:32610" and file.descriptions == ("similarity",)
        np.testing.assert_allclose(file.read(1)[::-1].ravel(), similarity, atol=1e-6)
    features = gpd.read_file(tab.save("GeoPackage", tmp_path))
    for frame in [features, pd.read_csv(tab.save("CSV", tmp_path))]:
        np.testing.assert_allclose(np.sort(frame.similarity), np.sort(similarity), atol=1e-6)

    picture = np.array(Image.open(tab.save("PNG", tmp_path)).convert("RGB"))
    x, y = tab.positions(PX.sites).astype(int).T
    assert follows(picture[y, x].astype(int), similarity)
    assert len(picture) > tab.map.bounding_box()["height"] + 50


def test_a_saved_search_has_the_tables_key_and_keeps_to_its_threshold(tab, tmp_path):
    tab.open(table="farms", screen="similar", like="-101,38,2023", threshold=0.9)
    rows = FARMS.query("year == 2023").set_index("name")
    vectors = rows.filter(regex=r"^A\d")
    similarity = vectors @ vectors.loc[f"{MARKUP} -101 38"]
    saved = pd.read_csv(tab.save("CSV", tmp_path))
    assert sorted(saved.name) == sorted(rows.index[similarity >= 0.9]) and len(saved) > 1
    with rasterio.open(tab.save("GeoTIFF", tmp_path)) as file:
        assert file.descriptions == ("similarity",)


def test_the_online_base_map_is_fetched_only_while_its_box_is_ticked(tab):
    tile, asked = io.BytesIO(), []
    Image.new("RGB", (256, 256), (255, 0, 255)).save(tile, "png")

    def stand_in(route):
        asked.append(route.request.all_headers())
        route.fulfill(body=tile.getvalue(), headers={"access-control-allow-origin": "*"})

    tab.page.route("https://tile.openstreetmap.org/**", stand_in)
    beside = [PX.site(0, 18) - [0.0003, 0]]
    tab.open(online="true", basemap="on")
    tab.button("Base map").click()
    box = tab.page.get_by_label("Online base map")
    assert not box.is_checked() and asked == []

    box.check()
    until(lambda: tab.colours(beside).tolist() == [[255, 0, 255]])
    expect(tab.page.get_by_role("link", name="OpenStreetMap")).to_be_visible()
    token = tab.url.split("/")[-2]
    assert token not in str(asked) and "online" not in tab.view

    tab.page.reload()
    tab.wait_for_map()
    assert not box.is_checked()


def test_a_table_without_coordinates_says_what_to_do_and_can_be_queried(tab):
    tab.go(table=ODD_NAME)
    expect(tab.page.locator("#screen h2")).to_have_text(f"{ODD_NAME} has no coordinates")
    expect(tab.page.locator("#screen")).to_contain_text("JOIN ON (n)")
    tab.button("Query it as it is").click()
    expect(tab.page.get_by_role("cell")).to_have_text("7")

    tab.open(table="survey", screen="similar")
    expect(tab.page.locator("#screen h2")).to_have_text("survey has no embedding")


def test_a_spoilt_address_still_gives_a_map(tab):
    tab.go(table="gone", screen="what", year="1)--", colour="x; DROP", like="1,a", at="9,999,1")
    tab.page.get_by_text("There is no table gone").wait_for()
    tab.wait_for_map()
    assert tab.statement == "SELECT lon, lat, PC1, PC2, PC3 FROM px\nWHERE year = 2023"


def test_an_empty_database_and_a_stopped_explorer_say_what_to_do(browser, tmp_path):
    with Explorer(tmp_path / "new.lql") as explorer:
        tab = Tab(browser, explorer.url)
        tab.go()
        expect(tab.page.locator("#screen")).to_contain_text("landql demo new.lql")
    tab.page.evaluate("dispatchEvent(new Event('focus'))")
    expect(tab.page.get_by_role("alert")).to_contain_text("Run landql explore again")
    assert "ERR_CONNECTION_REFUSED" in tab.trouble.pop()
    tab.close()
