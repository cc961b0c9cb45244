"""Turns what users have into the values and Arrow streams that the library takes.

NumPy and pyarrow are imported where they are used, so that the command starts without them.
"""

from __future__ import annotations

import numbers
import os
import sys
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pyarrow as pa
    from numpy.typing import ArrayLike

    from landql._landql import _Value


def _is_a(thing: object, module: str, name: str) -> bool:
    """Nothing can be of a class whose module has not been imported."""
    return module in sys.modules and isinstance(thing, getattr(sys.modules[module], name))


def value(given: Any) -> _Value:
    if _is_a(given, "numpy", "generic") and given.dtype.kind in "biufU":
        given = given.item()
    if given is None or _is_a(given, "pandas.api.typing", "NAType"):
        return None
    if isinstance(given, bool | str):
        return given
    if isinstance(given, numbers.Integral):
        if not -(2**63) <= int(given) < 2**63:
            raise ValueError(f"{given} does not fit in 64 bits")
        return int(given)
    if isinstance(given, numbers.Real):
        return float(given)
    if isinstance(given, os.PathLike):
        return os.fsdecode(given)
    if _is_a(given, "shapely", "Geometry"):
        return str(sys.modules["shapely"].to_wkt(given, rounding_precision=-1))

    import numpy as np

    vector = np.asarray(given)
    if vector.ndim != 1 or vector.dtype.kind not in "iuf":
        raise TypeError(
            "a ? takes None, a bool, a number, text, a path, a shape or one vector of numbers, "
            f"and this {type(given).__name__} is none of those"
        )
    return [float(axis) for axis in vector]


def values(parameters: Iterable[object]) -> list[_Value]:
    if isinstance(parameters, str | bytes | Mapping) or not isinstance(parameters, Iterable):
        raise TypeError("parameters are a list, with a value for each ?")
    return [value(given) for given in parameters]


def _vectors(matrix: ArrayLike) -> pa.Array:
    import numpy as np
    import pyarrow as pa

    rows = np.ascontiguousarray(matrix)
    if rows.ndim != 2 or rows.shape[1] == 0:
        raise ValueError(f"vectors are a matrix with one in each row, not of shape {rows.shape}")
    return pa.FixedSizeListArray.from_arrays(rows.reshape(-1), rows.shape[1])


def stream(data: Any, vectors: ArrayLike | None) -> object:
    """Something with `__arrow_c_stream__`."""
    import pyarrow as pa

    if _is_a(data, "pandas", "DataFrame"):
        # An index with a name is data, and one without only numbers the rows.
        named = any(name is not None and name not in data for name in data.index.names)
        if _is_a(data, "geopandas", "GeoDataFrame") and data.active_geometry_name is not None:
            others = [name for name in data.columns if name != data.active_geometry_name]
            # The first column of shapes is the one that places the rows.
            shapes = [name for name in others if data[name].dtype == "geometry"]
            data = data.assign(
                **{name: data[name].to_wkt(rounding_precision=-1) for name in shapes}
            )
            data = data.to_arrow(index=named, geometry_encoding="WKB")
        else:
            data = pa.Table.from_pandas(data, preserve_index=named)
    elif isinstance(data, Mapping):
        data = pa.table(
            {
                name: _vectors(column) if getattr(column, "ndim", 1) == 2 else column
                for name, column in data.items()
            }
        )
    elif data is None and vectors is not None:
        return pa.table({"embedding": _vectors(vectors)})
    if not hasattr(data, "__arrow_c_stream__"):
        raise TypeError(
            "insert takes a data frame, a dict of columns or any Arrow stream, "
            f"not a {type(data).__name__}; vectors= takes a matrix, and IMPORT a file"
        )
    if vectors is None:
        return data
    table, column = pa.table(data), _vectors(vectors)
    if len(column) != len(table):
        raise ValueError(f"there are {len(column):,} vectors for {len(table):,} rows")
    if "embedding" in (name.lower() for name in table.column_names):
        raise ValueError("the rows have an embedding already, and vectors is another")
    return table.append_column("embedding", column)
