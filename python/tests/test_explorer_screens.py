"""The explorer's Similar, Inspect, Change, Clusters and Query screens, against NumPy."""

import re

import numpy as np
import pytest
from explorer_page import FARMS, MARKUP, PX, follows, unit
from playwright.sync_api import expect
from sklearn.metrics import adjusted_rand_score

from explorer import until


def figures(answer):
    return [float(text) for text in answer.locator(".figure").all_inner_texts()]


def test_a_click_maps_and_ranks_similarity_and_a_threshold_gives_its_area(tab):
    tab.open(screen="similar", spread=0)
    with tab.redrawing():
        tab.click(PX.site(18, 10))
    similarity = PX.similarity(18, 10)
    assert follows(tab.colours(PX.sites), similarity)
    # The list leaves out the site itself.
    best = np.sort(similarity)[::-1][1:11]
    assert figures(tab.answer("Most similar")) == pytest.approx(best, abs=6e-4)

    before = tab.colours(PX.sites)
    tab.page.get_by_label("Least similarity").fill("0.85")
    tab.page.keyboard.press("Enter")
    is_above = similarity >= 0.85
    total = tab.answer("Above the threshold")
    assert f"in {is_above.sum()} sites" in total.inner_text()
    hectares = float(total.locator("strong").inner_text().removesuffix(" ha"))
    assert hectares == pytest.approx(is_above.sum() / 100, rel=0.01)
    is_faded = (tab.colours(PX.sites) != before).any(axis=1)
    assert np.mean(is_faded != is_above) > 0.97

    tab.page.get_by_label("Threshold", exact=True).press("Home")
    expect(total).to_be_hidden()


def test_a_second_click_cancels_the_first_and_its_map_takes_three_calls(tab):
    tab.open(screen="similar")
    # The first click's map never comes.
    tab.page.route("**/api/layer", lambda route: None, times=1)
    with tab.page.expect_request("**/api/layer"):
        tab.click(PX.site(5, 10))
    tab.page.get_by_role("progressbar", name="Comparing every site").wait_for()

    calls = []
    tab.page.on("request", lambda request: calls.append(request.url.split("/")[-1]))
    cancelled = tab.page.expect_event("requestfailed", lambda it: it.url.endswith("/layer"))
    with cancelled, tab.redrawing():
        tab.click(PX.site(30, 10))
    assert follows(tab.colours(PX.sites), PX.similarity(30, 10))
    awaited = [call for call in calls if call not in ("progress", "basemap")]
    assert awaited[:3] == ["site", "layer", "tiles"]


def test_places_to_be_like_and_unlike_survive_a_reload_and_back_undoes_them(tab):
    tab.open(screen="similar")
    for column, modifiers in [(5, []), (18, ["Shift"]), (30, ["Alt"])]:
        with tab.redrawing():
            tab.click(PX.site(column, 10), modifiers=modifiers)
    statement = tab.statement
    likes, unlikes = (part.count("POINT") for part in statement.split("UNLIKE"))
    assert (likes, unlikes) == (2, 1)
    vectors = unit(PX.vectors[2023])
    water, forest, grass = (vectors[PX.index(column, 10)] for column in (5, 18, 30))
    assert follows(tab.colours(PX.sites), vectors @ (2 * unit(water + forest) - grass))

    tab.page.reload()
    tab.wait_for_map()
    assert tab.statement == statement == tab.page.locator("#statement-text").inner_text()
    with tab.redrawing():
        tab.page.go_back()
    assert "UNLIKE" not in tab.statement
    with tab.redrawing():
        tab.page.get_by_role("button", name="Remove").first.click()
    assert follows(tab.colours(PX.sites), PX.similarity(18, 10))


def test_inspect_gives_a_sites_values_its_course_and_its_reading(tab):
    tab.open(table="farms", screen="inspect", at="-100,39,5", course="heat")
    tab.click([-101.1, 38.1])
    rows = FARMS.query("lon == -101 and lat == 38")
    values = tab.answer("Values").locator("dd").all_inner_texts()
    assert values == [str(rows.heat.iloc[-1]), f"{MARKUP} -101 38"]
    course = tab.answer("Over the years").get_by_role("img")
    readings = [f"{row.year}: {row.heat}" for row in rows.itertuples()]
    assert course.get_attribute("aria-label") == "; ".join(readings)
    expect(tab.answer("What the embedding says")).to_contain_text("heat")

    tab.page.get_by_label("What to follow").select_option("")
    expect(course).to_have_attribute("aria-label", re.compile("2023: 1$"))
    vectors = rows.filter(regex=r"^A\d").to_numpy()
    likeness = re.findall(r": ([\d.]+)", course.get_attribute("aria-label"))
    assert list(map(float, likeness)) == pytest.approx(vectors @ vectors[-1], abs=2e-3)


def test_inspect_gives_the_axes_of_a_pixel_that_has_no_variables(tab):
    tab.open(screen="inspect")
    tab.click(PX.site(9, 9))
    axes = tab.answer("Embedding").get_by_role("img").get_attribute("aria-label")
    values = [float(axis.split()[1]) for axis in axes.split("; ")]
    assert values == pytest.approx(PX.vectors[2023][PX.index(9, 9)], rel=1e-3)
    expect(tab.page.locator("#screen")).to_contain_text("Import or join some numeric columns")
    expect(tab.page.get_by_role("alert")).to_have_count(0)


def test_change_swipes_between_two_years_and_maps_the_amount(tab):
    tab.open(screen="change")
    cleared, forest, grass = PX.sites[PX.is_cleared], PX.site(14, 5), PX.site(30, 5)

    def look_like(site):
        return np.abs(tab.colours(cleared)[:, :2].mean(axis=0) - tab.colours([site])[0, :2]).max()

    handle = tab.page.get_by_role("slider", name="Divide between the years")
    handle.drag_to(tab.map, target_position=tab.position(PX.site(35, 18)))
    assert look_like(forest) < 25 < look_like(grass)
    for _ in range(14):
        handle.press("ArrowLeft")
    assert look_like(grass) < 25 < look_like(forest)

    with tab.redrawing():
        tab.page.get_by_label("Amount of change").check()
    change = 1 - np.sum(unit(PX.vectors[2022]) * unit(PX.vectors[2023]), axis=1)
    assert follows(tab.colours(PX.sites), change)
    assert figures(tab.answer("Changed most")) == pytest.approx(np.sort(change)[:-11:-1], abs=6e-3)


def test_clusters_find_the_covers_and_one_can_be_lit(tab):
    tab.open(screen="clusters", k=4)
    with tab.redrawing():
        tab.page.get_by_label("Number of clusters").press("ArrowLeft")
    clusters = tab.classes(PX.sites)
    assert adjusted_rand_score(PX.cover[2023], clusters) == 1
    sizes = tab.answer("Sizes").locator(".figure").all_inner_texts()
    expected = np.unique(clusters, return_counts=True)[1] / 100
    assert [float(size.split()[0]) for size in sizes] == pytest.approx(expected, rel=0.01)

    tab.page.locator("#legend").get_by_role("button", name=clusters[0]).click()
    assert (tab.classes(PX.sites) == np.where(clusters == clusters[0], clusters, "")).all()
    expect(tab.answer("Sizes").get_by_role("button", pressed=True)).to_contain_text(clusters[0])


def run(tab, text):
    box = tab.page.get_by_label("Query or question")
    box.fill(text)
    box.press("Control+Enter")


def test_a_query_shows_its_rows_its_map_its_notes_and_its_error(tab):
    tab.open(table="farms", screen="query", at="-100,39,5")
    with tab.redrawing():
        run(tab, "SELECT lon, lat, heat, name FROM farms WHERE year = 2021 ORDER BY lat, lon")
    rows = FARMS.query("year == 2021").sort_values(["lat", "lon"])
    assert tab.page.locator("td:nth-child(4)").all_inner_texts() == list(rows.name[:200])
    expect(tab.page.locator("#screen")).to_contain_text("The first 200 rows")
    assert follows(tab.colours(rows[["lon", "lat"]] + 0.2), rows.heat)

    run(tab, "SELECT '🌍', haet FROM farms")
    expect(tab.page.locator(".editor mark")).to_have_text("haet")
    expect(tab.page.get_by_role("alert")).to_contain_text("heat")
    run(tab, "DROP TABLE farms")
    expect(tab.page.get_by_role("alert")).to_contain_text("quer")

    run(tab, "VALIDATE heat FROM farms WHERE year = 2021")
    expect(tab.page.locator(".notes li").first).to_be_visible()
    expect(tab.map).to_be_hidden()


def test_a_plain_question_is_asked_and_its_statements_can_be_opened(tab):
    tab.open(table="farms", screen="query")
    run(tab, "Describe Tulsa, OK in 2021")
    expect(tab.page.locator(".prose")).to_contain_text("Tulsa")
    expect(tab.page.locator("body")).to_have_attribute("data-drawn", re.compile("year = 2021"))
    run(tab, "describe farms")
    expect(tab.page.get_by_role("cell", name="heat", exact=True)).to_be_visible()

    run(tab, "What's the land like near Wichita, KS?")
    expect(tab.page.locator(".prose")).to_contain_text("Wichita")
    expect(tab.page.locator("#statement-text")).to_contain_text("ASK 'What''s", use_inner_text=True)
    tab.page.get_by_text("behind the answer").click()
    tab.page.locator(".notes button").first.click()
    expect(tab.page.get_by_role("region", name="Rows")).to_be_visible()


def test_long_work_shows_its_progress_and_stops_when_it_is_cancelled_or_stale(tab, served):
    hours = "VALIDATE heat FROM farms USING transformer OPTIONS (epochs = 1000, size = 'paper')"
    tab.open(table="farms", screen="query")
    for stop in [tab.button("Cancel"), tab.page.get_by_role("tab", name="Map")]:
        with tab.page.expect_request("**/api/query") as request:
            run(tab, hours)
        job = request.value.headers["landql-job"]
        expect(tab.page.locator(".busy .step")).not_to_be_empty()
        assert served.call("progress", job=job)["task"]
        with tab.page.expect_event("requestfailed", lambda it: it.url.endswith("/query")):
            stop.click()
        until(lambda job=job: served.call("progress", job=job) is None)
