"""Filters, groups, sorts, joins and windows. DuckDB gets the same text.

It starts from a database of its own, whose columns it has already read. Both end with an Arrow
table.
"""

from collections.abc import Iterator
from functools import cache, cached_property, partial
from pathlib import Path

import duckdb

from benches.command import literal

from ..case import Case, Check, Peer, Statement, Trial
from ..checks import same_order, same_values
from ..table import AXES, Table, coordinates, kept, rounded

QUERIES = {
    "Filter and add up": "SELECT count(*), sum({d.b}) FROM t WHERE {d.a_passes} AND {d.b_passes}",
    "Filter, and fetch the rows": "SELECT lon, lat, {d.b} FROM t WHERE {d.a_is_narrow}",
    "Arithmetic and `CASE`": """
        SELECT avg(CASE WHEN {d.a_passes} THEN sqrt(abs({d.b})) ELSE {d.a} * 2 + 1 END) FROM t""",
    "One row by its key": """
        SELECT lon, lat, {d.a}, {d.b} FROM t WHERE {d.site} = {d.one_site} AND year = {d.year}""",
    "`IN` a list of 100 sites": "SELECT year, {d.a} FROM t WHERE {d.site} IN ({d.some_sites})",
    "`IN` a subquery": """
        SELECT count(*), avg({d.b}) FROM t
        WHERE {d.site} IN (SELECT {d.site} FROM t WHERE year = {d.year} AND {d.a_is_narrow})""",
    "Group by year": """
        SELECT year, min({d.a}), stddev({d.b}), count(*) FILTER (WHERE {d.a_passes})
        FROM t GROUP BY year""",
    "Group by grid cell": """
        SELECT floor(lon / {d.cell}) AS x, floor(lat / {d.cell}) AS y, avg({d.a}), count(*)
        FROM t GROUP BY x, y""",
    "Group by site": "SELECT {d.site}, avg({d.a}), max({d.b}) FROM t GROUP BY {d.site}",
    "Group by text": """
        SELECT count(*), avg({d.b}) FROM t
        GROUP BY CASE WHEN {d.a_passes} THEN 'in ' ELSE 'out ' END || CAST(year AS TEXT)""",
    "Quantiles by year": """
        SELECT year, median({d.a}), quantile_cont({d.b}, 0.9) FROM t GROUP BY year""",
    "Count distinct sites": "SELECT count(DISTINCT {d.site}) FROM t WHERE year <> {d.year}",
    "`DISTINCT` rows": "SELECT DISTINCT year, floor(lon / {d.cell}), floor({d.a}) FROM t",
    "Means of three axes": "SELECT year, {d.means_of_axes} FROM t GROUP BY year",
    "The top 100": "SELECT lon, lat, {d.a} FROM t ORDER BY {d.a} DESC LIMIT 100",
    "Sort every row": "SELECT lon, lat, {d.a} FROM t ORDER BY {d.a}",
    "Sort a year by two keys": """
        SELECT lon, lat, {d.a} FROM t WHERE year = {d.year} ORDER BY floor({d.b}) DESC, {d.a}""",
    "Join two years by site": """
        SELECT count(*), avg(late.{d.a} - early.{d.b}) FROM t late JOIN t early USING ({d.site})
        WHERE late.year = {d.two_years[1]} AND early.year = {d.two_years[0]}""",
    "`LEFT JOIN` two years by coordinates": """
        SELECT count(*), avg(early.{d.a}) FROM (SELECT * FROM t WHERE year = {d.two_years[1]}) late
        LEFT JOIN (SELECT * FROM t WHERE year = {d.two_years[0]} AND {d.b_passes}) early
        USING (lon, lat)""",
    "Join every row to its year's mean": """
        WITH means AS (SELECT year, avg({d.a}) AS usual FROM t GROUP BY year)
        SELECT avg(abs({d.a} - usual)) FROM t JOIN means USING (year)""",
    "`UNION` of two years' sites": """
        SELECT {d.site} FROM t WHERE year = {d.two_years[0]} AND {d.a_passes}
        UNION SELECT {d.site} FROM t WHERE year = {d.two_years[1]} AND {d.b_passes}""",
    "`rank` within each year": """
        SELECT count(*), max(place) FROM (
          SELECT rank() OVER (PARTITION BY year ORDER BY {d.a} DESC) AS place FROM t)""",
    "`lag` within each site": """
        SELECT avg(abs(rise)) FROM (
          SELECT {d.a} - lag({d.b}) OVER (PARTITION BY {d.site} ORDER BY year) AS rise FROM t)""",
}

POOLING = "SELECT {length} FROM t GROUP BY floor(lon / {d.cell}), floor(lat / {d.cell})"


class Draw:
    """The blanks of one query. Each is drawn when it is first used."""

    def __init__(self, t: Table) -> None:
        self.t = t
        self.a, self.b = t.draw_variables(2)
        self.cell = rounded(t.extent[1] / t.rng.uniform(15, 35))
        self.means_of_axes = ", ".join(f"avg({axis})" for axis in t.rng.permutation(AXES)[:3])

    @property
    def a_passes(self) -> str:
        return "{} BETWEEN {} AND {}".format(self.a, *self.t.draw_range(self.a, 0.5))

    @property
    def b_passes(self) -> str:
        return "{} BETWEEN {} AND {}".format(self.b, *self.t.draw_range(self.b, 0.5))

    @property
    def a_is_narrow(self) -> str:
        return "{} BETWEEN {} AND {}".format(self.a, *self.t.draw_range(self.a, 0.02))

    @property
    def year(self) -> int:
        return self.t.draw_year()

    @cached_property
    def two_years(self) -> list[int]:
        return self.t.draw_years(2)

    @property
    def site(self) -> str:
        return self.t.site

    @property
    def one_site(self) -> str:
        site = self.t.rng.choice(self.t.column(self.site))
        return literal(site) if isinstance(site, str) else str(site)

    @property
    def some_sites(self) -> str:
        return ", ".join(self.one_site for _ in range(100))


def open_duckdb(t: Table) -> duckdb.DuckDBPyConnection:
    def store(path: Path) -> None:
        lon, lat = coordinates(t.files[0])
        columns = f"{lon} AS lon, {lat} AS lat, * EXCLUDE ({lon}, {lat})"
        with duckdb.connect(path) as duck:
            duck.execute(f"CREATE TABLE t AS SELECT {columns} FROM {literal(t.pattern)}")

    duck = duckdb.connect(kept(t.work / "t.duck", store), read_only=True)
    duck.execute("SET enable_progress_bar = false")
    every = ", ".join(f"max(hash({name}))" for name in t.other_columns + t.pool + AXES)
    duck.execute(f"SELECT {every} FROM t").fetchall()
    return duck


def cases(t: Table) -> Iterator[Case]:
    connection = cache(lambda: open_duckdb(t))

    def trial(ours: str, theirs: str, check: Check) -> Trial:
        duck = connection()
        peer = Peer("DuckDB", lambda: duck.sql(theirs).to_arrow_table())
        return Trial([Statement(ours)], [peer], check)

    def query(template: str) -> Trial:
        text = template.format(d=Draw(t))
        is_sorted = "ORDER BY" in text and "OVER" not in text
        return trial(text, text, same_order if is_sorted else same_values)

    def pooling() -> Trial:
        text = partial(POOLING.format, d=Draw(t))
        squares = " + ".join(f"avg({axis}) ** 2" for axis in AXES)
        ours = text(length="norm(avg(embedding))")
        return trial(ours, text(length=f"sqrt({squares})"), same_values)

    for name, template in QUERIES.items():
        yield Case(name, partial(query, template), trials=12)
    yield Case("Pool the embedding by grid cell", pooling)
