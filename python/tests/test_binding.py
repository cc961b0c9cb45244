import datetime
import gc
import logging
import multiprocessing
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import geopandas as gpd
import landql
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import shapely

RNG = np.random.default_rng(0)
VECTORS = RNG.normal(size=(20_000, 8)).astype(np.float32)
FRAME = pd.DataFrame(
    {
        "id": np.arange(len(VECTORS)),
        "lon": RNG.uniform(-110, -90, len(VECTORS)),
        "lat": RNG.uniform(30, 45, len(VECTORS)),
        "year": RNG.integers(2020, 2023, len(VECTORS)),
        "heat": VECTORS[:, 0].astype(float),
        "name": [f"plot {row}" for row in range(len(VECTORS))],
    }
)
ENDLESS = "VALIDATE heat FROM t USING forest OPTIONS (trees = 5000, depth = 4, folds = 50)"


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    db = landql.connect(tmp_path_factory.mktemp("binding") / "db")
    assert db.insert("t", FRAME, vectors=VECTORS)[:2] == (len(FRAME), 0)
    return db


@pytest.fixture
def empty(tmp_path):
    return landql.connect(tmp_path / "db")


def test_rows_come_back_in_every_form(db):
    rows = db.sql("SELECT *, embedding FROM t WHERE year = ? ORDER BY id", [2021])
    expected = FRAME[FRAME.year == 2021].reset_index(drop=True)
    pd.testing.assert_frame_equal(rows.to_pandas().drop(columns="embedding"), expected)
    assert rows.to_polars().drop("embedding").equals(pl.from_pandas(expected))
    assert rows.to_arrow().equals(pa.table(rows)) and pl.DataFrame(rows).shape == (len(rows), 7)
    assert np.allclose(rows.to_numpy()["embedding"], VECTORS[expected.id], atol=1e-4)
    assert next(iter(rows))[:6] == tuple(expected.iloc[0])
    placed = rows.to_geopandas()
    assert placed.crs == "EPSG:4326" and (placed.geometry.x == expected.lon).all()


def test_results_without_rows_or_values(db):
    none = db.sql("SELECT id, lon, lat, embedding FROM t WHERE false")
    assert none.to_pandas().shape == none.to_polars().shape == (0, 4) and not list(none)
    assert none.to_numpy()["embedding"].shape == (0, 8) and len(none.to_geopandas()) == 0
    assert db.sql("SET recall = 0.95").to_pandas().empty
    big = 2**62 + 1
    gaps = db.sql("SELECT CASE WHEN id = 0 THEN ? END AS v FROM t WHERE id < 2 ORDER BY id", [big])
    assert gaps.to_pandas().v.tolist() == [big, pd.NA]


def test_arrow_crosses_without_a_copy(db, empty):
    before = pa.total_allocated_bytes()
    table = db.sql("SELECT heat, embedding FROM t").to_arrow()
    assert table.nbytes > 700_000 and pa.total_allocated_bytes() - before < 10_000
    gc.collect()
    assert np.isclose(table["heat"].to_numpy().sum(), FRAME.heat.sum())

    # The library reads the very buffers that it is given, so it sees a change made after they cross.
    values = np.zeros(3)

    def batches():
        yield pa.record_batch({"v": [1.0]})
        yield pa.record_batch({"v": values})

    class Late:
        def __arrow_c_stream__(self, requested_schema=None):
            capsule = pa.Table.from_batches(batches()).__arrow_c_stream__()
            values[:] = 7
            return capsule

    empty.insert("t", Late())
    assert list(empty.sql("SELECT sum(v) FROM t")) == [(22.0,)]


def test_batches_stream_the_rows_once(db):
    rows = db.sql("SELECT id FROM t")
    repr(rows)
    ids = np.concatenate([batch["id"].to_numpy() for batch in rows.batches()])
    assert sorted(ids) == list(FRAME.id)
    with pytest.raises(landql.Error, match="run the statement again"):
        rows.to_arrow()


def test_a_late_failure_never_leaves_a_short_result(db):
    last = db.sql("SELECT id FROM t").to_arrow()["id"][-1].as_py()
    rows = db.sql("SELECT CAST(CASE WHEN id = ? THEN name ELSE '1' END AS integer) FROM t", [last])
    for _ in range(2):
        with pytest.raises(landql.Error, match="cannot be made integer"):
            rows.to_pandas()


def test_parameters_of_every_kind(db, tmp_path):
    given = [None, True, np.bool_(False), 3, np.int8(4), 0.5, np.float32(2), "it's ? --", pd.NA]
    found = next(iter(db.sql("SELECT " + ", ".join("?" * len(given)), given)))
    expected = (None, True, False, 3, 4, 0.5, 2.0, "it's ? --", None)
    assert found == expected and list(map(type, found)) == list(map(type, expected))
    for vector in [VECTORS[5], list(VECTORS[5]), pd.Series(VECTORS[5])]:
        assert list(db.sql("SELECT id FROM t SIMILAR TO VECTOR ? LIMIT 1", [vector])) == [(5,)]
    shape = shapely.Point(-100, 38).buffer(3)
    inside = db.sql("SELECT id FROM t WHERE WITHIN POLYGON ?", [shape])
    assert len(inside) == shapely.contains_xy(shape, FRAME.lon, FRAME.lat).sum()
    db.execute("EXPORT (SELECT id FROM t WHERE id = ?) TO ?", [9, tmp_path / "it's.csv"])
    assert (tmp_path / "it's.csv").read_text() == "id\n9\n"
    for wrong in ["2021", 2021, {"year": 2021}, [VECTORS[:2]], [object()], [b"x"]]:
        with pytest.raises(TypeError):
            db.sql("SELECT ?", wrong)
    with pytest.raises(ValueError, match="64 bits"):
        db.sql("SELECT ?", [2**63])


def test_any_frame_can_be_inserted(empty):
    frame, vectors = FRAME[10:60:2], VECTORS[10:60:2]
    listed = frame.assign(embedding=list(vectors))
    projected = gpd.GeoDataFrame(
        listed.drop(columns=["lon", "lat"]),
        geometry=gpd.points_from_xy(frame.lon, frame.lat, crs=4326).to_crs(5070),
    )
    sources = [
        listed,
        listed.set_index("name"),
        listed.astype({"name": "category"}),
        projected,
        pl.from_pandas(frame).with_columns(embedding=pl.Series(vectors)),
        pa.Table.from_pandas(listed, preserve_index=False).to_reader(7),
        {**frame.to_dict("series"), "embedding": vectors},
    ]
    for source in sources:
        assert empty.insert("t", source, replace=True).imported == len(frame)
        rows = empty.sql("SELECT id, lon, lat, year, heat, name, embedding FROM t ORDER BY id")
        found = rows.to_pandas().drop(columns="embedding")
        pd.testing.assert_frame_equal(found, frame.reset_index(drop=True), atol=1e-7, rtol=0)
        assert np.allclose(rows.to_numpy()["embedding"], vectors, atol=1e-4)
        assert set(empty.sql("SELECT * FROM t").columns) - {"geometry"} == set(frame.columns)
    assert empty.insert("copy", empty.sql("SELECT *, embedding FROM t")).imported == len(frame)
    assert empty.insert("bare", vectors=vectors).imported == len(frame)


def test_dates_become_text(empty):
    days = pd.to_datetime(["2023-07-01 12:00"])
    empty.insert("t", pd.DataFrame({"plain": days, "zoned": days.tz_localize("America/Denver")}))
    ((plain, zoned),) = empty.sql("SELECT * FROM t")
    assert pd.Timestamp(plain) == days[0] and pd.Timestamp(zoned) == pd.Timestamp("2023-07-01T18Z")


def test_a_date_as_a_parameter_finds_its_row(empty):
    noon = pd.Timestamp("2023-07-01 12:00")
    given = [
        noon,
        noon + pd.Timedelta("0.5s"),
        noon.tz_localize("Asia/Tokyo"),
        datetime.date(2020, 1, 2),
    ]
    empty.insert("t", pd.DataFrame([given], columns=list("abcd")))
    assert len(empty.sql("SELECT * FROM t WHERE a = ? AND b = ? AND c = ? AND d = ?", given)) == 1


def test_periods_and_mixed_objects_are_read_as_they_print(empty, tmp_path):
    years, months = (pd.period_range("2020", periods=2, freq=freq) for freq in "YM")
    frame = pd.DataFrame(
        {"year": years, "month": months, "mixed": [1, "a"], "path": [Path("a"), None]}
    )
    empty.insert("t", frame, vectors=VECTORS[:2])
    assert list(empty.sql("SELECT * FROM t")) == [
        (2020, "2020-01", "1", "a"),
        (2021, "2020-02", "a", None),
    ]
    frame[["year"]].to_parquet(tmp_path / "periods.parquet")
    with pytest.raises(landql.Error, match="year holds pandas periods"):
        empty.sql("IMPORT ? INTO u", [tmp_path / "periods.parquet"])


def test_vectors_in_any_form(empty):
    frame, vectors = FRAME[:3], VECTORS[:3]
    axes = pd.DataFrame(vectors).add_prefix("band ")
    for data, options in [
        (frame, {"vectors": pd.Series(list(vectors))}),
        (frame, {"vectors": axes}),
        (frame.join(axes), {"embedding": axes.columns}),
    ]:
        empty.insert("t", data, replace=True, **options)
        rows = empty.sql("SELECT *, embedding FROM t ORDER BY id")
        assert rows.columns == [*frame.columns, "embedding"]
        assert np.allclose(rows.to_numpy()["embedding"], vectors, atol=1e-4)
    masked = np.ma.masked_equal(np.r_[vectors[:2], np.full((1, 8), -5.0)], -5.0)
    assert empty.insert("bare", vectors=masked)[:2] == (2, 1)
    assert list(empty.sql("SELECT * FROM bare")) == [(), ()]
    with pytest.raises(ValueError, match="different indexes"):
        empty.insert("t", frame[::-1], vectors=axes)
    with pytest.raises(ValueError, match="embedding of their own"):
        empty.insert("t", frame.assign(A00=1.0), vectors=vectors)


def test_alphaearths_codes_are_decoded_in_a_query_as_in_a_row(empty):
    unit = RNG.normal(size=(5, 64))
    unit /= np.linalg.norm(unit, axis=1, keepdims=True)
    codes = (np.sign(unit) * np.sqrt(abs(unit)) * 127.5).round().astype(np.int8)
    empty.insert("t", vectors=codes)
    assert np.allclose(empty.table("t").search(codes, k=1)[1], 1, atol=1e-9)
    assert list(empty.sql("SELECT similarity FROM t SIMILAR TO VECTOR ? LIMIT 1", [codes[0]])) == [
        (1,)
    ]


def test_every_column_of_shapes_comes_back_in_degrees(empty):
    outline = gpd.GeoSeries([shapely.box(-100, 40, -99, 41)], crs=4326).to_crs(5070)
    fields = gpd.GeoDataFrame({"id": [1]}, geometry=outline).assign(centre=outline.centroid)
    for frame, column in [
        (fields.set_geometry("centre"), "geometry_1"),
        (fields.rename_geometry("edge"), "geometry"),
        (pd.DataFrame(fields), "geometry"),
    ]:
        empty.insert("t", frame, vectors=VECTORS[:1], replace=True)
        back = empty.sql(f"SELECT {column} AS geometry FROM t").to_geopandas()
        assert np.allclose(back.total_bounds, [-100, 40, -99, 41])
    metres = {"x": outline.centroid.x, "y": outline.centroid.y}
    empty.insert("t", metres, vectors=VECTORS[:1], replace=True, crs=outline.crs)
    assert np.allclose(list(empty.sql("SELECT lon, lat FROM t")), [(-99.5, 40.5)], atol=0.01)


def test_polygons_make_a_round_trip(empty):
    fields = gpd.GeoDataFrame({"id": [1]}, geometry=[shapely.box(-100, 40, -99, 41)], crs=4326)
    empty.insert("t", fields, vectors=VECTORS[:1], year=2023)
    back = empty.sql("SELECT * FROM t").to_geopandas()
    assert back.geometry[0].equals(fields.geometry[0])
    assert (back.lon[0], back.lat[0], back.year[0]) == (-99.5, 40.5, 2023)


def test_insert_has_the_modes_and_options_of_import(empty):
    moved = FRAME[:3].rename(columns={"lon": "east", "lat": "north"})
    empty.insert("t", moved, vectors=VECTORS[:3], lon="east", lat="north")
    empty.insert("t", FRAME[2:4].assign(heat=9.0), vectors=VECTORS[2:4], key="id")
    empty.insert("t", {"id": [0], "soil": ["clay"]}, join=["id"])
    rows = empty.sql("SELECT rowid, lon, heat = 9, soil FROM t ORDER BY id")
    soils = ["clay", None, None, None]
    assert list(rows) == [(row, FRAME.lon[row], row >= 2, soils[row]) for row in range(4)]
    with pytest.raises(landql.Error, match="did you mean year"):
        empty.insert("t", FRAME, yaer=2020)
    with pytest.raises(landql.Error, match="no table u"):
        empty.insert("u", FRAME, join="id")
    with pytest.raises(ValueError, match="3 vectors for 2 rows"):
        empty.insert("t", FRAME[:2], vectors=VECTORS[:3])
    with pytest.raises(TypeError, match="IMPORT"):
        empty.insert("t", "plots.csv")


def test_a_stream_that_fails_adds_nothing(empty):
    def batches():
        yield pa.record_batch({"v": [1]})
        raise OSError("the disk is gone")

    empty.insert("t", {"v": [0]})
    with pytest.raises(landql.Error, match="the disk is gone"):
        empty.insert("t", pa.RecordBatchReader.from_batches(pa.schema({"v": "int64"}), batches()))
    assert len(empty.sql("SELECT * FROM t")) == 1


def test_an_error_carries_its_underline(db):
    text = "SELECT 'é', haet FROM t"
    with pytest.raises(landql.Error) as caught:
        db.sql(text)
    for error in [caught.value, pickle.loads(pickle.dumps(caught.value))]:
        assert text in str(error) and "^^^^" in str(error)
        assert text[slice(*error.span)] == "haet" and error.kind == "invalid"
        assert (error.message, error.help) == ("there is no column haet", "did you mean heat?")


def test_notes_reach_the_frame_and_the_log(db, caplog):
    with caplog.at_level(logging.INFO, "landql"):
        frame = db.sql("SELECT id FROM t SIMILAR TO PLACE 'Wichita'").to_pandas()
    assert frame.attrs["notes"] == caplog.messages and "from the site used" in caplog.text


def test_settings_last_and_a_closed_database_says_so(tmp_path):
    with landql.connect(tmp_path / "db") as db:
        db.insert("t", vectors=VECTORS[:500])
        db.execute("CREATE INDEX ON t USING ivf; SET recall = 0.875")
        plan = db.sql("EXPLAIN SELECT * FROM t SIMILAR TO VECTOR ? USING ivf", [VECTORS[0]])
    assert "recall 0.875" in str(list(plan))
    with pytest.raises(ValueError, match="closed"):
        db.sql("SHOW TABLES")


@pytest.mark.parametrize(
    "statement", [ENDLESS, f"CREATE TABLE u AS {ENDLESS}", f"SELECT * FROM ({ENDLESS})"]
)
def test_another_thread_runs_meanwhile_and_its_ctrl_c_stops_a_statement(db, ctrl_c, statement):
    ctrl_c()
    with pytest.raises(KeyboardInterrupt):
        db.sql(statement)
    assert list(db.sql("SELECT name FROM (SHOW TABLES)")) == [("t",)]


def test_a_select_of_many_batches_gives_each_row_once(db):
    rows = db.sql("SELECT a.id FROM t a JOIN t b ON a.id % 10000 = b.id % 10000")
    assert np.array_equal(np.sort(rows.to_numpy()["id"]), np.repeat(FRAME["id"], 2))


def test_a_deep_statement_runs_on_a_thread_with_a_small_stack(db):
    deep = "SELECT " + "abs(" * 95 + "-1" + ")" * 95
    usual = threading.stack_size(128 << 10)
    try:
        with ThreadPoolExecutor(1) as pool:
            rows = pool.submit(db.sql, deep).result()
    finally:
        threading.stack_size(usual)
    assert list(rows) == [(1,)]


def count_in_child(path):
    return len(landql.connect(path).table("t").search(VECTORS[:9])[0])


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_can_go_on(db):
    assert count_in_child(db.path) == 9
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(count_in_child, [db.path]).get(60) == 9


class Markup(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.texts.append(data)


def test_a_notebook_shows_a_table_with_text_as_text(db):
    hostile = "<script>alert(1)</script>\x1b[2J"
    rows = db.sql('SELECT id, ? AS "<b>", embedding FROM t ORDER BY id', [hostile])
    shown = Markup(rows._repr_html_())
    tags = [tag for tag, _ in shown.tags]
    assert tags.count("tr") == 21 and not {"script", "b"} & set(tags)
    assert "<b>" in shown.texts and "<script>alert(1)</script> [2J" in shown.texts
    assert "\x1b" not in repr(rows) and "the first 20 of at least" in repr(rows)
    assert len(rows) == len(FRAME) and "the first 20 of 20,000 rows" in repr(rows)


def test_a_notebook_shows_the_map_that_export_draws(db, tmp_path):
    query = "SELECT lon, lat, heat FROM t WHERE id < ?"
    rows, title = db.sql(query + "; -- a remark", [300]), '"></iframe>'
    for ending, picture in [
        ("html", rows.plot(title)),
        ("svg", rows.plot(title, interactive=False)),
    ]:
        path = tmp_path / f"map.{ending}"
        db.execute(f"EXPORT ({query}) TO ? OPTIONS (title = ?)", [300, path, title])
        picture.save(tmp_path / f"saved.{ending}")
        assert (tmp_path / f"saved.{ending}").read_text() == path.read_text()
        path.chmod(0o444)
        with pytest.raises(PermissionError, match="read-only"):
            picture.save(path)
    ((tag, attributes),) = Markup(rows.plot(title)._repr_html_()).tags
    assert tag == "iframe" and attributes["srcdoc"] == (tmp_path / "map.html").read_text()
    assert ElementTree.fromstring(picture._repr_svg_()).tag.endswith("svg")


def test_a_map_of_a_search_names_and_rings_its_place(db):
    figure = db.sql("SELECT id FROM t SIMILAR TO PLACE 'Wichita' LIMIT 99").plot(interactive=False)
    assert "Similarity to Wichita" in figure.text and figure.text.count('r="20"') == 2


def test_the_stubs_match_the_module(tmp_path):
    check = [sys.executable, "-m", "mypy.stubtest", "landql._landql"]
    (tmp_path / "mypy.ini").write_text(
        "[mypy]\nignore_missing_imports = True\nfollow_imports = silent"
    )
    check += ["--mypy-config-file", "mypy.ini"]
    done = subprocess.run(check, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout


def test_the_package_has_the_command(db):
    command = [Path(sys.executable).with_name("landql"), db.path]

    def run(*arguments):
        return subprocess.run([*command, *arguments], capture_output=True, text=True, check=False)

    assert run("--format", "csv", "-c", "SELECT count(*) AS n FROM t").stdout == "n\n20000\n"
    assert (run("-c", "SELECT nope FROM t").returncode, run("--nope").returncode) == (1, 2)
    # The first result overfills the pipe, so Ctrl-C comes too late for it, and must stop the next.
    script = f"SELECT '{'x' * 100_000}' AS x; {ENDLESS}"
    with subprocess.Popen(
        [*command, "--format=csv", "-c", script], stdout=subprocess.PIPE
    ) as running:
        try:
            running.stdout.read(1)
            running.send_signal(signal.SIGINT)
            running.communicate(timeout=60)
        finally:
            running.kill()
    assert running.returncode == 130
