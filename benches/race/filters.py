"""Filters that are drawn anew, each as a condition for LandQL and as a mask for the peers."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .case import Array
from .table import EARTH_KM, Table, on_sphere, rounded

KM_IN_DEGREE = np.radians(EARTH_KM)


@dataclass
class Filter:
    condition: str | None
    mask: Callable[[], Array]


def is_within(points: Array, centre: Array, km: float) -> Array:
    """Which points of a sphere are that near to another."""
    return np.asarray(centre.astype(np.float32) @ points >= np.float32(np.cos(km / EARTH_KM)))


def radius_km(t: Table) -> float:
    """An eighth of the table's height, which is about 300 km for the contiguous US."""
    return rounded(t.extent[1] / 8 * KM_IN_DEGREE)


def everything(t: Table) -> Filter:
    return Filter(None, lambda: np.ones(t.rows, bool))


def year(t: Table) -> Filter:
    drawn = t.draw_year()
    years = t.column("year")
    return Filter(f"year = {drawn}", lambda: years == drawn)


def box(t: Table) -> Filter:
    x, y = t.draw_point()
    width, height = t.extent
    west, east = (rounded(np.clip(x + side * width / 16, -180, 180)) for side in (-1, 1))
    south, north = (rounded(np.clip(y + side * height / 12, -90, 90)) for side in (-1, 1))
    lon = t.column("lon")
    lat = t.column("lat")
    return Filter(
        f"WITHIN BOX({west}, {south}, {east}, {north})",
        lambda: (lon >= west) & (lon <= east) & (lat >= south) & (lat <= north),
    )


def circle(t: Table) -> Filter:
    x, y = t.draw_point()
    km = radius_km(t)
    points = t.points
    return Filter(
        f"WITHIN {km} KM OF POINT({x}, {y})", lambda: is_within(points, on_sphere(x, y), km)
    )


def range_(t: Table) -> Filter:
    (variable,) = t.draw_variables(1)
    low, high = t.draw_range(variable, 0.07)
    values = t.column(variable)
    return Filter(
        f"{variable} BETWEEN {low} AND {high}", lambda: (values >= low) & (values <= high)
    )


def both(first: Filter, second: Filter) -> Filter:
    return Filter(f"{first.condition} AND {second.condition}", lambda: first.mask() & second.mask())


NEW_FILTERS: dict[str, Callable[[Table], Filter]] = {
    "A new box": box,
    "A new circle": circle,
    "A new range": range_,
    "A year and a new box": lambda t: both(year(t), box(t)),
    "A year and a new circle": lambda t: both(year(t), circle(t)),
    "A year and a new range": lambda t: both(year(t), range_(t)),
}
