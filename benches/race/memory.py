"""The peak heap of the heavy statements, each as a command of its own.

The heap is sampled every 10 ms, so a statement that ends within a few samples is left out.
"""

from collections.abc import Callable

from benches.command import literal, run

from .case import Lacking
from .report import duration, print_row
from .table import Table

FEWEST_SECONDS = 0.03


def statements(t: Table) -> dict[str, Callable[[], str]]:
    def variable() -> str:
        return t.draw_variables(1)[0]

    def export(query: str) -> str:
        return f"EXPORT ({query}) TO {literal(t.draw_path('parquet'))}"

    def join() -> str:
        return (
            f"SELECT avg(new.{variable()} - old.{variable()}) FROM t new JOIN t old "
            f"ON new.{t.site} = old.{t.site} AND new.year = old.year + 1"
        )

    def map_() -> str:
        some = f"rowid % {t.rows // 20_000 + 1} = 0"
        t.db.execute(f"CREATE OR REPLACE MODEL m AS PREDICT {variable()} FROM t WHERE {some}")
        return export("SELECT lon, lat, predicted FROM (PREDICT USING MODEL m FOR t)")

    return {
        "Import, without an index": lambda: (
            f"IMPORT {literal(t.pattern)} INTO {t.draw_name()} OPTIONS (index = false)"
        ),
        "Group by site": lambda: (
            f"SELECT max(mean) FROM (SELECT avg({variable()}) AS mean FROM t GROUP BY {t.site})"
        ),
        "Count distinct values": lambda: f"SELECT count(DISTINCT {variable()}) FROM t",
        "Sort every row, to Parquet": lambda: export(
            f"SELECT lon, lat, {variable()} FROM t ORDER BY 3"
        ),
        "Join each year to the one before": join,
        "Map every row by a stored ridge, to Parquet": map_,
        "Export a year with its embeddings, to Parquet": lambda: export(
            f"SELECT *, embedding FROM t WHERE year = {t.draw_year()}"
        ),
    }


def measure_heaps(t: Table) -> list[dict[str, object]]:
    results: list[dict[str, object]] = []
    for name, draw in statements(t).items():
        try:
            seconds, gigabytes = run(t.path, draw())
        except Lacking:
            continue
        if seconds < FEWEST_SECONDS:
            continue

        if not results:
            print("\n### `memory`\n\n| Work | Time | Peak heap |\n|---|--:|--:|")
        print_row([name, duration(seconds), f"{gigabytes * 1000:,.0f} MB"])
        results.append({"case": name, "seconds": seconds, "heap_gb": gigabytes})
    return results
