"""The groups of cases, in the order that they run. A case does its setting up when it is drawn."""

from collections.abc import Callable, Iterator

from ..case import Case
from ..table import Table
from . import exact, files, models, search, shapes, sql, statistics

GROUPS: dict[str, Callable[[Table], Iterator[Case]]] = {
    "filters": search.beside_faiss,
    "statements": search.beside_typed_search,
    "exact": exact.cases,
    "sql": sql.cases,
    "statistics": statistics.cases,
    "validation": models.validation,
    "maps": models.maps,
    "shapes": shapes.cases,
    "files": files.cases,
}
