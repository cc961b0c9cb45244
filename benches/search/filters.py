"""Filters of a chosen selectivity, each as LandQL text, LanceDB text and a NumPy mask."""

from dataclasses import dataclass

import numpy as np

from .arrays import Columns, K, Mask

HIGH_GROUND_SHARE = 0.01
BOX_SHARES = {"box": 0.0037, "small-box": 0.0001}
MIN_MATCHES = 5 * K


@dataclass(frozen=True)
class Filter:
    """A conjunction of conditions. With none of them it passes every row."""

    name: str
    year: int | None = None
    above: int | None = None
    box: tuple[float, float, float, float] | None = None

    @property
    def sql(self) -> str | None:
        """The WHERE clause in LandQL, or None when there is no condition."""
        return self._clause("WITHIN BOX({0}, {1}, {2}, {3})")

    @property
    def lance_sql(self) -> str | None:
        """The WHERE clause in LanceDB, or None when there is no condition."""
        return self._clause("lon BETWEEN {0} AND {2} AND lat BETWEEN {1} AND {3}")

    def _clause(self, box_template: str) -> str | None:
        terms = []
        if self.year is not None:
            terms.append(f"year = {self.year}")
        if self.above is not None:
            terms.append(f"elevation > {self.above}")
        if self.box is not None:
            terms.append(box_template.format(*self.box))
        return " AND ".join(terms) or None

    def mask(self, columns: Columns) -> Mask:
        lon, lat = columns["lon"], columns["lat"]
        passes = np.ones(len(lon), np.bool_)
        if self.year is not None:
            passes &= columns["year"] == self.year
        if self.above is not None:
            passes &= columns["elevation"] > self.above
        if self.box is not None:
            west, south, east, north = self.box
            passes &= (lon >= west) & (lon <= east) & (lat >= south) & (lat <= north)
        return passes


def choose_filters(columns: Columns) -> list[Filter]:
    """The filters that make sense for a table, from the widest to the narrowest."""
    rows = len(columns["year"])
    latest = int(columns["year"].max())
    in_year = columns["year"] == latest
    year = None if in_year.all() else latest

    filters = [Filter("none")]
    if year is not None:
        filters.append(Filter("year", year))
    if "elevation" in columns:
        share_of_year = min(1.0, HIGH_GROUND_SHARE * rows / in_year.sum())
        above = np.nanquantile(columns["elevation"][in_year], 1 - share_of_year)
        filters.append(Filter("elevation", year, above=round(float(above))))
    sites = {axis: columns[axis][in_year] for axis in ("lon", "lat")}
    for name, share in BOX_SHARES.items():
        filters.append(Filter(name, year, box=_central_box(sites, round(share * rows))))
    return [f for f in filters if f.mask(columns).sum() >= MIN_MATCHES]


def _central_box(sites: Columns, wanted: int) -> tuple[float, float, float, float]:
    """The smallest square about the sites' mean that holds more than `wanted` of them.

    Its edges fall between sites, so that systems agree however they round coordinates.
    """
    x, y = float(sites["lon"].mean()), float(sites["lat"].mean())
    reach = np.sort(np.maximum(np.abs(sites["lon"] - x), np.abs(sites["lat"] - y)))
    inside = reach[min(wanted, len(reach) - 1)]
    outside = reach[reach > inside + 1e-4].min(initial=inside + 1)
    half = float(inside + outside) / 2
    return round(x - half, 6), round(y - half, 6), round(x + half, 6), round(y + half, 6)
