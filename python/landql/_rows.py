"""The result of a statement."""

from __future__ import annotations

import logging
import sys
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from landql import _display, _landql
from landql._errors import Error

if TYPE_CHECKING:
    import geopandas as gpd
    import pandas as pd
    import polars as pl
    import pyarrow as pa
    from numpy.typing import NDArray

_STREAMED_ROWS = 65_536
_PREVIEWED_ROWS = 1001
_LOG = logging.getLogger("landql")


def log_notes(notes: list[str]) -> list[str]:
    for note in notes:
        _LOG.info("%s", note)
    return notes


class Rows:
    """A statement's rows, from the database as it was when the statement started.

    They are computed when they are first asked for, and then kept, so they can be read again.
    """

    __module__ = "landql"

    def __init__(self, handle: _landql.Handle, text: str, parameters: list[_landql._Value]) -> None:
        self._statement = (handle, text, parameters)
        self._cursor = handle.query(text, parameters)
        self._read: list[pa.Table] = []
        self._ended = False
        # Why the rows that have been read can never be completed.
        self._broken: Error | None = None
        self._lock = threading.Lock()
        self._logged = len(log_notes(self.notes))

    @property
    def columns(self) -> list[str]:
        """Their names. There are none if the statement is not one that returns rows."""
        return self._cursor.columns()

    @property
    def notes(self) -> list[str]:
        """What to know beside the rows: which site a point stood for, or what was sampled."""
        return self._cursor.notes()

    def _more(self, count: int) -> pa.Table:
        """At least so many more rows, or else all that are left."""
        import pyarrow as pa

        try:
            more = pa.RecordBatchReader.from_stream(self._cursor.read(count)).read_all()
        except BaseException as cause:
            stopped = Error("the statement was stopped; run it again", "cancelled")
            self._broken = cause if isinstance(cause, Error) else stopped
            raise
        self._ended = len(more) < count
        self._logged += len(log_notes(self.notes[self._logged :]))
        return more

    def _first(self, count: int) -> pa.Table:
        """At least so many of the first rows, or else all."""
        with self._lock:
            if self._broken:
                raise self._broken
            missing = count - sum(map(len, self._read))
            if missing > 0 and not self._ended:
                self._read.append(self._more(missing))
            if len(self._read) == 1:
                return self._read[0]

            import pyarrow as pa

            # By batches, which keep their count of rows even if they have no columns.
            batches = [batch for table in self._read for batch in table.to_batches()]
            return pa.Table.from_batches(batches, self._read[0].schema)

    def to_arrow(self) -> pa.Table:
        """All the rows, without a copy. The embedding is a fixed-size list of float32."""
        return self._first(sys.maxsize)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.to_arrow().__arrow_c_stream__(requested_schema)

    def batches(self) -> Iterator[pa.RecordBatch]:
        """The rows a batch at a time, in little memory. They cannot be read again after."""
        with self._lock:
            if self._broken:
                raise self._broken
            read, self._read = self._read, []
            self._broken = Error("batches() has taken these rows; run the statement again")
        while read or not self._ended:
            yield from (read.pop(0) if read else self._more(_STREAMED_ROWS)).to_batches()

    def to_pandas(self) -> pd.DataFrame:
        """A frame, with the notes and any credit that the rows owe in its `attrs`."""
        import pandas as pd
        import pyarrow as pa

        table = self.to_arrow()
        frame = table.to_pandas()
        # Integers with gaps would become floats, and large ids lose their last digits.
        nullable = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}
        for name, column in zip(table.column_names, table.columns, strict=True):
            if column.null_count and column.type in nullable:
                frame[name] = column.to_pandas(types_mapper=nullable.get)
        frame.attrs["notes"] = self.notes
        if credit := (table.schema.metadata or {}).get(b"credit"):
            frame.attrs["credit"] = credit.decode()
        return frame

    def to_geopandas(self) -> gpd.GeoDataFrame:
        """A frame in EPSG:4326, with the shapes of a column `geometry`, or else with points."""
        import geopandas as gpd
        import pyarrow as pa

        frame, schema = self.to_pandas(), self.to_arrow().schema
        named = {name.lower(): name for name in self.columns}
        if "geometry" in named and schema.field(named["geometry"]).type == pa.string():
            shapes = gpd.GeoSeries.from_wkt(frame.pop(named["geometry"]))
        elif "lon" in named and "lat" in named:
            lon, lat = frame[named["lon"]], frame[named["lat"]]
            shapes = gpd.GeoSeries.from_xy(lon, lat).where(lon.notna() & lat.notna(), None)
        else:
            raise Error("the result has no lon and lat, so it cannot be placed; select them too")
        placed = gpd.GeoDataFrame(frame, geometry=shapes, crs="EPSG:4326")
        placed.attrs = frame.attrs
        return placed

    def to_polars(self) -> pl.DataFrame:
        """A frame that shares the rows' numbers."""
        import polars as pl

        return pl.DataFrame(pl.from_arrow(self.to_arrow(), rechunk=False))

    def to_numpy(self) -> dict[str, NDArray[Any]]:
        """Each column by its name. The embedding is a matrix, and a missing number is NaN."""
        import pyarrow as pa

        arrays = {}
        table = self.to_arrow()
        for name, column in zip(table.column_names, table.columns, strict=True):
            if pa.types.is_fixed_size_list(column.type):
                width = column.type.list_size
                whole = column.fill_null(pa.scalar([float("nan")] * width, column.type))
                arrays[name] = whole.combine_chunks().flatten().to_numpy().reshape(-1, width)
            else:
                arrays[name] = column.to_numpy()
        return arrays

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        """Each row as a tuple."""
        for batch in self.to_arrow().to_batches():
            columns = [column.to_pylist() for column in batch.columns]
            yield from zip(*columns, strict=True) if columns else [()] * len(batch)

    def __len__(self) -> int:
        return len(self.to_arrow())

    def plot(self, title: str | None = None, *, interactive: bool = True) -> _display.Picture:
        """The map or chart that EXPORT would draw, for a notebook. It runs the query again."""
        handle, text, parameters = self._statement
        return _display.Picture(handle.draw(text, parameters, interactive, title), interactive)

    def _preview(self) -> _display.Preview:
        first = self._first(_PREVIEWED_ROWS)
        return _display.Preview(first, self._ended, self.notes)

    def __repr__(self) -> str:
        return f"<landql.Rows: {self._broken.message}>" if self._broken else self._preview().text()

    def _repr_html_(self) -> str | None:
        return None if self._broken else self._preview().html()
