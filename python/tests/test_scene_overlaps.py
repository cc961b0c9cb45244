"""Tiles and imports that cover the same ground."""

import numpy as np
import pytest
import rasterio
import rasterio.warp
from rasterio.transform import Affine
from rasters import (
    TILES,
    assert_rows,
    centres,
    encode,
    flat,
    pixels,
    pooled,
    write,
)
from scenes import NORTH_UP, UTM, assert_scene, put, scene

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")


def cut_into_tiles(db, whole, seed):
    """Overlapping tiles with holes, each laid out in its own way. Returns what they cover."""
    rng = np.random.default_rng(seed)
    covered = np.full_like(whole, np.nan)
    for index in range(7):
        row, column = rng.integers(0, 30, 2)
        height, width = rng.integers(1, 40, 2)
        part = np.s_[:, row : row + height, column : column + width]
        values = np.where(rng.random((height, width)) < 0.2, np.nan, whole[part])
        covered[part] = np.fmax(covered[part], values)

        transform = NORTH_UP @ Affine.translation(column, row)
        if index % 2:
            values = values[:, ::-1]
            transform @= Affine.translation(0, height) @ Affine.scale(1, -1)
        if index % 3 == 0:
            values = np.where(np.isnan(values), -128, encode(np.nan_to_num(values))).astype("i1")
        layout = [TILES, {"blockysize": 3}, TILES | {"interleave": "band"}][rng.integers(3)]
        write(db.folder / f"tiles/{index}.tif", values, UTM, transform, **layout)
    return covered


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("how", ["together", "in turn", "sharded"])
def test_overlapping_tiles_give_each_pixel_once(db, seed, how):
    covered = cut_into_tiles(db, scene(seed, 70, 70), seed)
    statements = {
        "together": ["IMPORT 'tiles' INTO t"],
        "in turn": [f"IMPORT 'tiles/{index}.tif' INTO t" for index in range(7)],
        "sharded": ["IMPORT 'tiles' INTO t OPTIONS (region_deg = 1)"],
    }
    counts = np.sum([db.counts(statement) for statement in statements[how]], axis=0)
    assert counts[0] == np.isfinite(covered[0]).sum()
    assert counts.sum() == sum(len(pixels(path)[0]) for path in db.folder.glob("tiles/*"))
    assert_scene(db, covered)


def test_the_first_tile_wins_and_each_year_keeps_its_own(db):
    put(db, "a_2020.tif", scene(1))
    # It has a slightly different view of the edge that they share.
    second = scene(2)
    second[:, :, :3] = scene(1)[:, :, 4:] + 0.08 * scene(2)[:, :, :3]
    put(db, "b_2020.tif", encode(second), column=4)
    put(db, "b_2021.tif", scene(3))
    assert db.counts("IMPORT '*.tif' INTO t") == (42 + 24 + 42, 18)
    assert db.counts("IMPORT 'a_*' INTO u; IMPORT 'b_2020.tif' INTO u") == (24, 18)
    assert_scene(db, np.dstack([scene(1), scene(2)[:, :, 3:]]), "year = 2020")
    assert_scene(db, scene(3), "year = 2021")


@pytest.mark.parametrize("statements", [["*.tif"], ["a.tif", "b.tif"]])
def test_overlapping_tiles_give_each_pooled_cell_once(db, statements):
    whole = scene(5, 36, 60)
    put(db, "a.tif", whole[:, :, :42], **TILES)
    put(db, "b.tif", whole[:, :, 18:], column=18, **TILES)
    for files in statements:
        db.run(f"IMPORT '{files}' INTO t OPTIONS (resolution = 60)")
    sites = centres(NORTH_UP @ Affine.scale(6), UTM, 6, 10)
    assert_rows(db.frame("t"), sites, flat(pooled(whole, 6)), 2e-5)


def test_finer_pixels_win_over_coarser_ones(db):
    write(db.folder / "coarse.tif", scene(1, 4, 4), UTM, NORTH_UP @ Affine.scale(3))
    put(db, "fine.tif", scene(2, 6, 6))
    assert db.counts("IMPORT '*.tif' INTO t") == (36 + 12, 4)


def test_a_zone_wins_its_own_ground_but_only_where_it_has_data(db):
    grids = {}
    for zone, x in [(32610, 763_100), (32611, 236_350)]:
        values = scene(zone, 50, 50)
        values[:, :10] = np.nan if zone == 32610 else values[:, :10]
        grids[zone] = write(
            db.folder / f"{zone}.tif", values, zone, Affine(10, 0, x, 0, -10, 421e4)
        )

    all_sites, vectors = [], []
    for zone, other in [(32610, 32611), (32611, 32610)]:
        sites, values = pixels(grids[zone])
        with rasterio.open(grids[other]) as file:
            x, y = rasterio.warp.transform("EPSG:4326", file.crs, *sites.T)
            rows, columns = np.array(rasterio.transform.rowcol(file.transform, x, y))
            inside = (rows >= 0) & (rows < 50) & (columns >= 0) & (columns < 50)
            has_data = inside & np.isfinite(file.read(1)[rows % 50, columns % 50])
        is_outside_own = (sites[:, 0] < -120) != (zone == 32610)
        assert (is_outside_own & has_data).any() and (is_outside_own & ~has_data).any()
        all_sites.append(sites)
        vectors.append(np.where((is_outside_own & has_data)[:, None], np.nan, values))
    db.run("IMPORT '*.tif' INTO t")
    assert_rows(db.frame("t"), np.concatenate(all_sites), np.concatenate(vectors))


def test_other_vectors_for_the_same_pixels_are_refused_and_not_lost(db):
    put(db, "spring.tif", scene(1))
    put(db, "spring_copy.tif", encode(scene(1)))
    put(db, "autumn.tif", scene(2))
    db.fails("IMPORT '*.tif' INTO t", "autumn.tif and spring.tif", "year = ...")
    assert db.counts("IMPORT 'spring*' INTO t") == (42, 42)
    db.fails("IMPORT 'autumn.tif' INTO t", "other vectors", "year = ...")
    assert db.counts("IMPORT 'autumn.tif' INTO t OPTIONS (year = 2020)") == (42, 0)
    assert db.counts("DELETE FROM t WHERE rowid < 5; IMPORT 'spring.tif' INTO t") == (5, 37)
    assert_scene(db, scene(1), "year IS NULL")


@pytest.mark.parametrize(("column", "width"), [(0, 40), (0, 41), (2, 40), (38, 40), (-5, 9)])
@pytest.mark.parametrize("change", [0.15, 5])
def test_another_year_is_refused_whatever_share_of_the_ground_it_repeats(db, column, width, change):
    ground = scene(1, 20, 90)
    later = ground + change * scene(2, 20, 90)
    later[:, 0] = ground[:, 0]
    put(db, "before.tif", ground[:, :, 5:45], **TILES)
    put(db, "later.tif", later[:, :, 5 + column :][:, :, :width], column)
    for options in ["", "OPTIONS (region_deg = 1)", "OPTIONS (resolution = 30)"]:
        db.fails(f"IMPORT '*.tif' INTO t {options}", "before.tif and later.tif", "year = ...")
    db.run("IMPORT 'before.tif' INTO t")
    db.fails("IMPORT 'later.tif' INTO t", "later.tif", "other vectors", "year = ...")
    assert db.counts("IMPORT 'later.tif' INTO t OPTIONS (year = 2020)") == (20 * width, 0)
