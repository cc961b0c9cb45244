"""Turns what users insert into an Arrow stream."""

import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from landql._values import is_a


def _vectors(matrix: Any) -> pa.Array:
    if isinstance(matrix, np.ma.MaskedArray):
        matrix = np.ma.filled(matrix.astype(np.float32), np.nan)
    rows = np.ascontiguousarray(matrix)
    if rows.dtype == object and rows.ndim == 1 and len(rows):
        rows = np.stack(list(rows))
    if rows.ndim != 2 or rows.shape[1] == 0:
        raise ValueError(f"vectors are a matrix with one in each row, not of shape {rows.shape}")
    return pa.FixedSizeListArray.from_arrays(rows.reshape(-1), rows.shape[1])


def _needs_text(column: Any) -> bool:
    """Whether Arrow has no type for a pandas column of objects."""
    try:
        pa.array(column, from_pandas=True)
    except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):
        return True
    return False


def _numbered(name: str, taken: Iterable[Any]) -> str:
    """The first of `name_1`, `name_2` and so on that is not taken, in any case."""
    lower = {str(other).lower() for other in taken}
    candidates = (f"{name}_{number}" for number in itertools.count(1))
    return next(free for free in candidates if free.lower() not in lower)


def _from_pandas(frame: Any) -> object:
    # An index with a name is data, and one without only numbers the rows.
    named = [name for name in frame.index.names if name is not None and name not in frame]
    frame = frame.reset_index(named) if named else frame.copy(deep=False)
    if not frame.columns.is_unique:
        raise ValueError(f"two columns are named {frame.columns[frame.columns.duplicated()][0]}")
    shapes = [name for name, kind in frame.dtypes.items() if kind == "geometry"]
    for name, kind in frame.dtypes.items():
        # Arrow would keep a period as a count.
        if is_a(kind, "pandas", "PeriodDtype") or (kind == np.object_ and _needs_text(frame[name])):
            frame[name] = frame[name].map(str, na_action="ignore")
    if not shapes:
        return pa.Table.from_pandas(frame, preserve_index=False)

    import geopandas as gpd

    # The active shapes place the rows, and the library projects them. Any others become text.
    active = getattr(frame, "active_geometry_name", None) or shapes[0]
    frame = gpd.GeoDataFrame(frame, geometry=active)
    for name in set(shapes) - {active}:
        degrees = frame[name].to_crs(4326) if frame[name].crs else frame[name]
        frame[name] = degrees.to_wkt(rounding_precision=-1)

    # Joins and maps look for the shapes in `geometry`, so any other column of that name makes way.
    for name in frame.columns.drop(active):
        if str(name).lower() == "geometry":
            frame = frame.rename(columns={name: _numbered(name, frame.columns)})
    if active != "geometry":
        frame = frame.rename_geometry("geometry")
    return frame.to_arrow(index=False, geometry_encoding="WKB")


def stream(data: Any, vectors: Any, axes: Sequence[str] | None) -> object:
    """The rows, with any `vectors`, or else any columns `axes`, as a column `embedding`."""
    if is_a(data, "pandas", "DataFrame"):
        indexed = is_a(vectors, "pandas", "DataFrame") or is_a(vectors, "pandas", "Series")
        if indexed and not vectors.index.equals(data.index):
            raise ValueError("vectors and the rows have different indexes; align them first")
        data = _from_pandas(data)
    elif isinstance(data, Mapping):
        wide = {name for name, column in data.items() if getattr(column, "ndim", 1) == 2}
        data = pa.table(
            {name: _vectors(one) if name in wide else one for name, one in data.items()}
        )
    elif data is None and vectors is not None:
        return pa.table({"embedding": _vectors(vectors)})
    if not hasattr(data, "__arrow_c_stream__"):
        raise TypeError(
            "insert takes a data frame, a dict of columns or any Arrow stream, "
            f"not a {type(data).__name__}; vectors= takes a matrix, and IMPORT a file"
        )
    if vectors is None and axes is None:
        return data
    table = pa.table(data)
    if axes is not None:
        vectors, table = np.column_stack([table[name] for name in axes]), table.drop_columns(axes)
    column = _vectors(vectors)
    if len(column) != len(table):
        raise ValueError(f"there are {len(column):,} vectors for {len(table):,} rows")
    for name in table.column_names:
        if re.fullmatch("embedding|a00", name, re.IGNORECASE):
            raise ValueError(f"the rows have an embedding of their own, in {name}; give only one")
    return table.append_column("embedding", column)
