"""CSV and Parquet in and out, and changes to a table, on the first rows of the table.

An import ends with the rows durably on disk and without an index: in DuckDB's database, or for
Polars in an Arrow file that is synced. An export starts from such a table, or for Polars from a
frame in memory. LandQL syncs the file that it exports, and the peers do not.
"""

import os
from collections.abc import Callable, Iterator
from functools import cache, partial

import duckdb
import polars as pl
import pyarrow as pa

from benches.command import literal

from ..case import Case, Check, Insert, Peer, Score, Statement, Trial
from ..checks import agreement, close, same_count
from ..table import AXES, Table

ROWS = 200_000


def scan(path: str) -> pl.LazyFrame:
    return pl.scan_csv(path) if path.endswith(".csv") else pl.scan_parquet(path)


class Part:
    """The rows as a frame, as files, and as the table `part` of LandQL and of DuckDB."""

    def __init__(self, t: Table, rows: int) -> None:
        self.t = t
        self.frame = pl.scan_parquet(t.files).head(rows).collect().rechunk()
        self.paths = {ending: t.draw_path(ending) for ending in ["csv", "parquet", "arrow"]}
        self.frame.write_csv(self.paths["csv"])
        self.frame.write_parquet(self.paths["parquet"], compression="snappy")
        self.arrow = self.frame.to_arrow()
        with pa.ipc.new_stream(self.paths["arrow"], self.arrow.schema) as stream:
            stream.write_table(self.arrow)

        self.duck = duckdb.connect(t.draw_path("duck"))
        self.duck.execute("SET enable_progress_bar = false")
        self.duck.register("given", self.arrow)
        self.in_duckdb("CREATE TABLE part AS FROM given")
        t.db.execute(self.importing("parquet", "part"))
        os.sync()

    def importing(self, ending: str, table: str) -> str:
        return f"IMPORT {literal(self.paths[ending])} INTO {table} REPLACE OPTIONS (index = false)"

    def in_duckdb(self, text: str) -> int:
        """The rows that a statement wrote."""
        return int(self.duck.execute(text).fetchall()[0][0])

    def is_whole(self, rows: pl.LazyFrame) -> Score:
        """Whether a copy has as many rows, and the same mean of an axis."""
        summary = [pl.len(), pl.col(str(self.t.rng.choice(AXES))).mean()]
        theirs = self.frame.select(summary).row(0)
        ours = rows.select(summary).collect().row(0)
        return agreement(ours[0] == theirs[0] and close(ours[1], theirs[1]))

    def check_table(self, table: str) -> Check:
        text = f"SELECT {', '.join(AXES)} FROM {table}"
        return lambda *_: self.is_whole(self.t.db.sql(text).to_polars().lazy())


def import_(part: Part, ending: str) -> Trial:
    table = part.t.draw_name()
    source = part.paths[ending]
    copy = part.t.draw_path("arrow")

    def with_polars() -> None:
        with open(copy, "wb") as file:
            scan(source).sink_ipc(file)
            file.flush()
            os.fsync(file.fileno())

    peers = [
        Peer("DuckDB", lambda: part.in_duckdb(f"CREATE TABLE {table} AS FROM {literal(source)}")),
        Peer("Polars", with_polars),
    ]
    return Trial([Statement(part.importing(ending, table))], peers, part.check_table(table))


def insert(part: Part) -> Trial:
    table = part.t.draw_name()
    peer = Peer("DuckDB", lambda: part.in_duckdb(f"CREATE TABLE {table} AS FROM given"))
    return Trial([Insert(table, part.paths["arrow"])], [peer], part.check_table(table))


def export(part: Part, ending: str) -> Trial:
    ours, of_duckdb, of_polars = (part.t.draw_path(ending) for _ in range(3))

    def with_polars() -> None:
        if ending == "csv":
            part.frame.write_csv(of_polars)
        else:
            part.frame.write_parquet(of_polars, compression="snappy")

    peers = [
        Peer("DuckDB", lambda: part.in_duckdb(f"COPY part TO {literal(of_duckdb)}")),
        Peer("Polars", with_polars),
    ]
    statement = Statement(f"EXPORT part TO {literal(ours)}")
    return Trial([statement], peers, lambda *_: part.is_whole(scan(ours)))


def hundredth(part: Part, variable: str) -> str:
    return "{} BETWEEN {} AND {}".format(variable, *part.t.draw_range(variable, 0.01))


def update(part: Part) -> Trial:
    # No update changes what another picks its rows by.
    part.t.draw_variables(2)
    changed, picking = part.t.pool[:2]
    text = f"UPDATE part SET {changed} = {changed} + 1 WHERE {hundredth(part, picking)}"
    return Trial([Statement(text)], [Peer("DuckDB", lambda: part.in_duckdb(text))], same_count)


def delete(part: Part) -> Trial:
    table = part.t.draw_name()
    text = f"DELETE FROM {table} WHERE {hundredth(part, part.t.draw_variables(1)[0])}"
    copy = f"CREATE TABLE {table} AS FROM given"

    def check(_: pa.Table, deleted: int) -> Score:
        return agreement(part.t.value(f"SELECT count(*) FROM {table}") == len(part.frame) - deleted)

    peer = Peer("DuckDB", lambda: part.in_duckdb(text), lambda: part.in_duckdb(copy))
    return Trial([Statement(text, before=part.importing("parquet", table))], [peer], check)


def cases(t: Table) -> Iterator[Case]:
    if t.is_large:
        return
    rows = min(t.rows, ROWS)
    part = cache(lambda: Part(t, rows))

    def with_part(draw: Callable[[Part, str], Trial], argument: str) -> Trial:
        return draw(part(), argument)

    for name, ending in [("CSV", "csv"), ("Parquet", "parquet")]:
        yield Case(f"Import {rows:,} rows of {name}", partial(with_part, import_, ending), trials=3)
        yield Case(f"Export them as {name}", partial(with_part, export, ending), trials=3)
    yield Case("Insert them from Arrow", lambda: insert(part()), trials=3)
    yield Case("`UPDATE` 1% of them", lambda: update(part()))
    yield Case("`DELETE` 1% of them", lambda: delete(part()), trials=2)
