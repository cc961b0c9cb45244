"""Labelling in the explorer's page, on a raster whose covers are known."""

import numpy as np
import pytest
from explorer_page import COVERS, MARKUP, PX, Tab, make_database
from playwright.sync_api import expect

from explorer import Explorer

TRUTH = np.array(COVERS)[PX.cover[2023]]


@pytest.fixture
def db(tmp_path):
    return make_database(tmp_path)


@pytest.fixture
def served(db):
    """Each test here has a database to itself."""
    with Explorer(db.folder / "db") as explorer:
        yield explorer


def add_class(tab, name):
    tab.page.get_by_label("New class").fill(name)
    tab.page.keyboard.press("Enter")


def label(tab, column, row):
    with tab.page.expect_response("**/api/add_label"):
        tab.click(PX.site(column, row))


def start_map(tab):
    tab.open(screen="label")
    add_class(tab, "water")
    label(tab, 5, 5)
    add_class(tab, "forest")
    with tab.redrawing():
        label(tab, 18, 5)


def stored(db):
    return [row["class"] for row in db.run("SELECT class FROM px_labels ORDER BY rowid")]


def accuracy(tab, truth=TRUTH):
    """Marks hide a few pixels."""
    classes = tab.classes(PX.sites)
    assert np.mean(classes == "") < 0.15
    return np.mean((classes == truth)[classes != ""])


def test_the_map_follows_points_polygons_undo_and_erasing(tab, db):
    start_map(tab)
    assert accuracy(tab) == pytest.approx(np.mean(TRUTH != "grass"), abs=0.03)
    [first] = db.run("SELECT lon, lat, year FROM px_labels WHERE class = 'water'")
    assert list(first.values()) == pytest.approx([*PX.site(5, 5), 2023], abs=1e-8)

    add_class(tab, "grass")
    tab.page.get_by_label("Polygon").check()
    with tab.redrawing():
        for corner in [(27, 4), (32, 4), (32, 9), (27, 9), (27, 4)]:
            tab.click(PX.site(*corner))
    assert accuracy(tab) == 1 and stored(db) == COVERS

    with tab.redrawing():
        tab.page.keyboard.press("Control+z")
    assert list(tab.legend()) == ["forest", "water"] and stored(db) == COVERS[:2]
    with tab.redrawing():
        tab.button("Redo").click()
    assert accuracy(tab) == 1

    tab.page.get_by_label("Erase").check()
    with tab.redrawing():
        tab.click(PX.site(5, 5))
    assert stored(db) == COVERS[1:]


def test_labels_are_there_after_a_restart_and_their_names_stay_text(tab, db, browser):
    start_map(tab)
    tab.button("Rename or remove water").click()
    tab.page.get_by_label("New name for water").fill(MARKUP)
    with tab.redrawing():
        tab.button("Rename").click()
    assert sorted(stored(db)) == [MARKUP, "forest"]

    with Explorer(db.folder / "db") as restarted:
        later = Tab(browser, restarted.url)
        later.open(screen="label")
        assert list(later.classes([PX.site(2, 20), PX.site(15, 20)])) == [MARKUP, "forest"]
        later.close()


def test_it_is_least_sure_of_an_unlabelled_cover_and_suggests_that(tab, db):
    start_map(tab)
    with tab.redrawing():
        tab.page.get_by_label("Uncertainty").check()
    brightness = tab.colours(PX.sites).sum(axis=1)
    assert np.median(brightness[TRUTH == "grass"]) > brightness[TRUTH != "grass"].mean() + 50

    add_class(tab, "grass")
    tab.answer("Label these next").locator("li button").first.click()
    with tab.page.expect_response("**/api/add_label"):
        tab.page.keyboard.press("Enter")
    [site] = db.run("SELECT lon, lat FROM px_labels WHERE class = 'grass'")
    assert TRUTH[np.abs(PX.sites - list(site.values())).sum(axis=1).argmin()] == "grass"


def test_imported_labels_make_a_map_with_a_score_by_class(tab, db):
    tab.open(screen="label")
    expect(tab.page.locator("#screen")).to_contain_text("Label two classes")
    tab.page.get_by_text("Use imported labels").click()
    with tab.redrawing():
        tab.page.get_by_label("cover of survey").check()
    assert accuracy(tab) == 1

    rows = tab.answer("Score on places left out").locator("tbody tr").all_inner_texts()
    expected = [[name, str(np.sum(TRUTH[::17] == name)), "100%", "100%"] for name in COVERS]
    assert sorted(row.split() for row in rows) == sorted(expected)
    assert "px_labels" not in [table["name"] for table in db.run("SHOW TABLES")]
