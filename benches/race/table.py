"""The table that is raced: LandQL's copy, the peers' arrays, and draws of its columns and rows."""

import os
import shutil
import sys
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import landql
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benches.command import literal

from .case import Array, Lacking

AXES = [f"A{axis:02}" for axis in range(64)]
CORES = os.cpu_count() or 1
EARTH_KM = 6371.0088

LARGE_ROWS = 2_000_000
# A run draws its columns from this many variables, so that both sides can read them all first.
VARIABLES_IN_RUN = 6


def kept(path: Path, make: Callable[[Path], object]) -> Path:
    """A file or a folder that is made on the first run. One that was interrupted is made again."""
    if not path.exists():
        draft = path.with_name(f"draft-{path.name}")
        if draft.is_dir():
            shutil.rmtree(draft)
        draft.unlink(missing_ok=True)
        make(draft)
        draft.rename(path)
        os.sync()  # Or the writing would go on during the timings.
    return path


def coordinates(file: Path) -> list[str]:
    """What a file calls its longitude and latitude."""
    names = pq.read_schema(file).names
    return ["lon", "lat"] if "lon" in names else ["longitude", "latitude"]


def write_sites(files: list[Path], count: int, path: Path) -> None:
    """Writes some sites' rows of all years. They are the same sites each time."""
    rows = pq.read_table(files)
    lon, lat = (rows[name].to_numpy() for name in coordinates(files[0]))
    sites = lon + 1j * lat
    chosen = np.random.default_rng(0).permutation(np.unique(sites))[:count]
    pq.write_table(rows.filter(np.isin(sites, chosen)), path)


def on_sphere(lon: Array | float, lat: Array | float) -> Array:
    """Points as unit vectors, with a row for each of x, y and z."""
    east = np.radians(lon)
    north = np.radians(lat)
    return np.array([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)])


def rounded(number: float) -> float:
    """To six digits, so that it compares alike with a float32 and with the decimal of one."""
    return float(f"{number:.6g}")


class Table:
    """The rows are `t` in LandQL's database, where a `rowid` is a position in the arrays."""

    def __init__(self, pattern: str, files: list[Path], work: Path, scratch: Path, seed: int):
        self.pattern = pattern
        self.files = files
        self.work = work
        self.scratch = scratch
        self.rng = np.random.default_rng(seed)
        self.rows: int = sum(pq.read_metadata(file).num_rows for file in files)
        self.is_large = self.rows > LARGE_ROWS

        # Cases write to a copy. A database never changes a file, so links will do for one.
        importing = f"IMPORT {literal(pattern)} INTO t"
        stored = kept(work / "t.lql", lambda path: landql.connect(path).execute(importing))
        self.path = Path(shutil.copytree(stored, scratch / "t.lql", copy_function=os.link))
        self.db = landql.connect(self.path)
        if self.value("SELECT count(*) FROM t") != self.rows:
            sys.exit(f"{stored} does not have the rows of {pattern}; give each table its own WORK")

        self._roles = list(self.db.sql("SELECT name, role FROM (DESCRIBE t)"))
        self.all_variables = self._named("variable")
        self.pool: list[str] = self.rng.permutation(self.all_variables)[:VARIABLES_IN_RUN].tolist()
        self.other_columns = ["lon", "lat", *self._named("year"), *self._named("identifier")]
        self._columns: dict[str, Array] = {}

    def _named(self, role: str) -> list[str]:
        return [name for name, its_role in self._roles if its_role == role]

    def value(self, query: str) -> float:
        """The first cell of a query's answer."""
        return float(next(iter(self.db.sql(query)))[0])

    def column(self, name: str) -> Array:
        """Floats are float32 with NaN for null, and years int16, which NumPy tests fastest."""
        if name not in self._columns:
            in_files = dict(zip(["lon", "lat"], coordinates(self.files[0]), strict=True))
            values = pq.read_table(self.files, columns=[in_files.get(name, name)])[0]
            if name == "year":
                values = values.cast(pa.int16())
            elif pa.types.is_floating(values.type):
                values = values.cast(pa.float32())
            self._columns[name] = values.to_numpy()
        return self._columns[name]

    @cached_property
    def vectors(self) -> Array:
        vectors = np.empty((self.rows, len(AXES)), np.float32)
        start = 0
        for file in self.files:
            # Few rows at a time, so that they are transposed within the processor's cache.
            for batch in pq.ParquetFile(file).iter_batches(4096, columns=AXES):
                axes = np.array([axis.to_numpy() for axis in batch.columns])
                vectors[start : start + len(batch)] = axes.T
                start += len(batch)
        return vectors

    @cached_property
    def directions(self) -> Array:
        """The vectors at length 1, so that a dot product is a cosine."""
        lengths = np.sqrt(np.einsum("ij,ij->i", self.vectors, self.vectors))
        return np.asarray(self.vectors / lengths[:, None])

    @cached_property
    def points(self) -> Array:
        return on_sphere(self.column("lon"), self.column("lat"))

    @cached_property
    def extent(self) -> tuple[float, float]:
        """The width and height in degrees, without outlying sites."""
        lon, lat = (np.percentile(self.sample(name), [2, 98]) for name in ["lon", "lat"])
        return float(np.ptp(lon)), float(np.ptp(lat))

    @property
    def site(self) -> str:
        """The column that tells which rows are years of one site."""
        if not self._named("identifier"):
            raise Lacking
        return str(self._named("identifier")[0])

    @cached_property
    def _rows_by_year(self) -> dict[int, Array]:
        if not self._named("year"):
            raise Lacking
        years = self.column("year")
        return {int(year): np.flatnonzero(years == year) for year in np.unique(years)}

    @property
    def years(self) -> list[int]:
        return list(self._rows_by_year)

    def rows_of(self, year: int) -> Array:
        return self._rows_by_year[year]

    def in_year(self, values: Array, year: int) -> Array:
        """A year's part of an array, without a copy if its rows lie together."""
        rows = self.rows_of(year)
        return values[rows[0] : rows[-1] + 1] if np.ptp(rows) < len(rows) else values[rows]

    def sample(self, name: str) -> Array:
        """A few thousand of a column's values that are not null."""
        values = self.column(name)[self.rng.integers(self.rows, size=4000)]
        return np.asarray(values[~np.isnan(values)])

    def draw_variables(self, count: int) -> list[str]:
        if len(self.pool) < count:
            raise Lacking
        return list(self.rng.permutation(self.pool)[:count].tolist())

    def draw_years(self, count: int) -> list[int]:
        """Different years, in order."""
        if len(self.years) < count:
            raise Lacking
        return sorted(self.rng.permutation(self.years)[:count].tolist())

    def draw_year(self) -> int:
        return self.draw_years(1)[0]

    def draw_range(self, variable: str, share: float) -> tuple[float, float]:
        """Bounds that hold about that share of a variable's different values."""
        start = self.rng.uniform(0, 1 - share)
        low, high = np.quantile(np.unique(self.sample(variable)), [start, start + share])
        return rounded(low), rounded(high)

    def draw_point(self) -> tuple[float, float]:
        """A longitude and a latitude near a site."""
        row = self.rng.integers(self.rows)
        lon, lat = (float(self.column(name)[row]) for name in ["lon", "lat"])
        return rounded(lon + self.rng.normal(0, 0.02)), rounded(lat + self.rng.normal(0, 0.02))

    def draw_queries(self, count: int) -> Array:
        """Unit vectors that are near rows of the table, but are none of them."""
        queries = self.directions[self.rng.integers(self.rows, size=count)]
        queries += 0.02 * self.rng.standard_normal(queries.shape, np.float32)
        return np.asarray(queries / np.linalg.norm(queries, axis=1, keepdims=True))

    def draw_name(self) -> str:
        """A name that no table or file has yet."""
        return f"made_{self.rng.integers(2**48):x}"

    def draw_path(self, ending: str) -> str:
        return str(self.scratch / f"{self.draw_name()}.{ending}")
