"""Searches for the top 10, one query a call, at LandQL's default recall of 0.95.

Recall is measured against FAISS's exact scan of the rows that pass. `benches.search` races searches
without a filter, and has FAISS's other indexes.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import pyarrow as pa

from .. import filters
from ..case import Array, Call, Case, Check, K, Peer, Score, Search, Statement, Trial
from ..checks import recall
from ..filters import NEW_FILTERS, Filter, is_within
from ..interfaces import Python
from ..nearest import Ivf, faiss, flat, selector
from ..table import CORES, Table, on_sphere
from ..towns import TOWNS

TRIALS = 350
SELECT = "SELECT rowid, similarity FROM t SIMILAR TO"


@dataclass
class Query:
    calls: list[Call]
    vector: Array
    among: Filter

    def truth(self, t: Table) -> Array:
        return flat(t.directions, self.vector, np.flatnonzero(self.among.mask()))


def checked(t: Table) -> int:
    return 20 if t.is_large else 50


def by_vector(t: Table, draw_filter: Callable[[Table], Filter], select: str = SELECT) -> Query:
    vectors = t.draw_queries(1)
    among = draw_filter(t)
    where = f" WHERE {among.condition}" if among.condition else ""
    statement = Statement(f"{select} VECTOR ?{where}", [vectors[0]])
    return Query([statement, Search(vectors, among.condition)], vectors[0], among)


def by_point(t: Table, clauses: str = "") -> tuple[Statement, Array, Array]:
    """A search for what is like a site, with that site's vector and its place on the sphere."""
    row = t.rng.choice(t.rows_of(t.years[-1]))
    lon, lat = (float(t.column(name)[row]) for name in ["lon", "lat"])
    statement = Statement(f"{SELECT} POINT(?, ?) {clauses}", [lon, lat])
    return statement, t.directions[row], on_sphere(lon, lat)


def far_from_point(t: Table) -> Query:
    year = filters.year(t)
    km = 2 * filters.radius_km(t)
    statement, vector, centre = by_point(t, f"WHERE {year.condition} AND distance_km > {km}")
    # The typed search has no anchor, so it says the same with a circle.
    lon, lat = statement.parameters
    points = t.points
    far = Filter(
        f"NOT WITHIN {km} KM OF POINT({lon}, {lat})", lambda: ~is_within(points, centre, km)
    )
    return Query([statement], vector, filters.both(year, far))


def beside_faiss(t: Table) -> Iterator[Case]:
    """Filters that neither side has seen, so FAISS's time includes making a mask with NumPy.

    FAISS then scans the rows that pass, or searches its IVF index with the fewest probes that gave a
    recall of 0.95 on other queries of the kind. It is given the vector of a point. A table has few
    years, so FAISS keeps a selector for each, as LandQL's typed search keeps their rows.
    """
    ivf = cache(lambda: Ivf(t))

    def case(name: str, draw_query: Callable[[], Query], keeps_selectors: bool = False) -> Case:
        selectors: dict[str | None, object] = {}

        @cache
        def probes() -> int:
            examples = [draw_query() for _ in range(checked(t))]
            index = ivf()
            # Threads only slow FAISS down on one query.
            faiss.omp_set_num_threads(1)
            return index.probes_for((query.vector, query.truth(t)) for query in examples)

        def draw() -> Trial:
            query = draw_query()
            condition = query.among.condition
            if keeps_selectors and condition not in selectors:
                selectors[condition] = selector(query.among.mask())
            search = partial(ivf().search, query.vector, probes())

            def through_index() -> Array:
                return search(selectors.get(condition) or selector(query.among.mask()))

            peers = [Peer("FAISS flat", lambda: query.truth(t)), Peer("FAISS IVF", through_index)]
            return Trial(query.calls, peers, recall)

        return Case(name, draw, TRIALS, checked(t))

    yield case("A year", partial(by_vector, t, filters.year), keeps_selectors=True)
    for name, draw_filter in NEW_FILTERS.items():
        yield case(name, partial(by_vector, t, draw_filter))
    yield case("Like a point, in a year and far from it", partial(far_from_point, t))
    faiss.omp_set_num_threads(CORES)


def beside_typed_search(t: Table) -> Iterator[Case]:
    """What a statement and a new filter cost, beside the least that a search can.

    That is LandQL's typed search from Python, once a search for another vector has had it remember
    the filter's rows. A ratio of 0.5 is twice its time.
    """

    @cache
    def own() -> Python:
        python = Python(t.path, is_typed=True)
        python.warm_up(t)
        return python

    def typed(vector: Array, condition: str | None = None) -> Peer:
        search = partial(own().table.search, where=condition)
        if condition is None:
            return Peer("Typed", partial(search, vector))
        return Peer(
            "Typed, remembered", partial(search, vector), partial(search, t.draw_queries(1))
        )

    def recall_of(truth: Callable[[], Array]) -> Check:
        once = cache(truth)
        return lambda ours, _: recall(ours, once())

    def trial(query: Query) -> Trial:
        peer = typed(query.vector, query.among.condition)
        return Trial(query.calls, [peer], recall_of(lambda: query.truth(t)))

    def filtered(draw_filter: Callable[[Table], Filter]) -> Trial:
        return trial(by_vector(t, draw_filter))

    def with_columns() -> Trial:
        columns = ", ".join(["rowid", *t.other_columns, *t.pool])
        query = by_vector(t, filters.everything, f"SELECT {columns} FROM t SIMILAR TO")
        return trial(Query(query.calls[:1], query.vector, query.among))

    def point() -> Trial:
        statement, vector, _ = by_point(t)
        return trial(Query([statement], vector, filters.everything(t)))

    def place() -> Trial:
        def check(ours: pa.Table, _: object) -> Score:
            # The best hit is the town's own site.
            own = t.directions[ours["rowid"][0].as_py()]
            return recall(ours, Query([], own, filters.everything(t)).truth(t))

        statement = Statement(f"{SELECT} PLACE ?", [str(t.rng.choice(TOWNS))])
        return Trial([statement], [typed(t.draw_queries(1))], check)

    def spread() -> Trial:
        year = t.draw_year()
        statement, vector, _ = by_point(t, f"SPREAD 50 KM WHERE year = {year}")
        check = recall_of(lambda: spread_best(t, vector, year, 50))
        return Trial([statement], [typed(vector, f"year = {year}")], check)

    # Brute force reads every row for a search without a filter, so fewer of those are checked.
    few = checked(t) // 4
    yield Case("No filter", partial(filtered, filters.everything), TRIALS, checked(t))
    yield Case("No filter, with several columns", with_columns, TRIALS, few)
    for name, draw_filter in ({"A year": filters.year} | NEW_FILTERS).items():
        yield Case(name, partial(filtered, draw_filter), TRIALS, checked(t))
    yield Case("Like a point", point, TRIALS, few)
    yield Case("Like a town", place, TRIALS, few)
    yield Case(
        "Like a point, in a year and far from it",
        lambda: trial(far_from_point(t)),
        TRIALS,
        checked(t),
    )
    yield Case("Like a point, in a year, `SPREAD 50 KM`", spread, TRIALS, checked(t))


def spread_best(t: Table, vector: Array, year: int, km: float) -> Array:
    """By brute force, a year's best rows of which none is that near to a better one."""
    rows = t.rows_of(year)
    points = t.in_year(t.points.T, year).T
    similarities = t.in_year(t.directions, year) @ vector
    best = []
    for _ in range(K):
        hit = similarities.argmax()
        best.append(rows[hit])
        similarities[is_within(points, points[:, hit], km)] = -np.inf
    return np.array(best)
