"""Turns what users give for a ? or an option into a value that the library takes."""

from __future__ import annotations

import datetime
import numbers
import os
import sys
from collections.abc import Iterable, Mapping
from collections.abc import Set as AbstractSet
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from landql._landql import _Value


def is_a(thing: object, module: str, name: str) -> bool:
    """Nothing can be of a class whose module has not been imported."""
    return module in sys.modules and isinstance(thing, getattr(sys.modules[module], name))


def _text(moment: datetime.date) -> str:
    """A date or a time as a column of them is stored."""
    if not isinstance(moment, datetime.datetime):
        return moment.isoformat()
    zone = "Z" if moment.tzinfo else ""
    plain = moment.astimezone(datetime.timezone.utc) if zone else moment
    fraction = f".{plain.microsecond:06}".removesuffix("000") if plain.microsecond else ""
    return f"{plain:%Y-%m-%dT%H:%M:%S}{fraction}{zone}"


def _listed(items: Iterable[object], given: object, taker: str) -> list[_Value]:
    listed = [value(item, taker) for item in items]
    if any(isinstance(item, list | bytes) for item in listed):
        raise _refusal(given, taker)
    return listed


def _array(given: Any, taker: str) -> _Value:
    """What an array of one dimension holds. Narrow floats go as the bytes of float32s."""
    import numpy as np

    array = np.asarray(given)
    kind = array.dtype.kind
    if array.ndim != 1 or kind not in "biufUTO":
        raise _refusal(given, taker)
    if kind != "f":
        return _listed(array.tolist(), given, taker)
    if array.itemsize < 8:
        return np.asarray(array, np.float32).tobytes()
    return list(np.asarray(array, np.float64).tolist())


def _refusal(given: object, taker: str) -> TypeError:
    return TypeError(
        f"{taker} takes None, a bool, a number, text, a date, a path, a shape or one flat "
        f"list of those, and this {type(given).__name__} is none of them"
    )


def value(given: Any, taker: str = "a ?") -> _Value:
    # These are what a search is given, so they are tried first.
    if type(given) is float:
        return given
    if is_a(given, "numpy", "ndarray"):
        return _array(given, taker)

    if is_a(given, "numpy", "generic") and given.dtype.kind in "biufU":
        # A narrow float stands for the decimal that it prints as, here as in a column.
        is_narrow = given.dtype.kind == "f" and given.itemsize < 8
        given = float(str(given)) if is_narrow else given.item()
    if given is None or any(is_a(given, "pandas.api.typing", t) for t in ("NAType", "NaTType")):
        return None
    if isinstance(given, bool | str):
        return given
    if isinstance(given, numbers.Integral):
        if not -(2**63) <= int(given) < 2**63:
            raise ValueError(f"{given} does not fit in 64 bits")
        return int(given)
    if isinstance(given, numbers.Real):
        return float(given)
    if isinstance(given, datetime.date):
        return _text(given)
    if isinstance(given, os.PathLike):
        return os.fsdecode(given)
    if is_a(given, "shapely", "Geometry"):
        return str(sys.modules["shapely"].to_wkt(given, rounding_precision=-1))
    if is_a(given, "pyproj", "CRS"):
        return f"EPSG:{code}" if (code := given.to_epsg()) else str(given.to_proj4())

    # An array of these would have one type, which may not hold them all exactly.
    if isinstance(given, list | tuple | AbstractSet | range):
        return _listed(given, given, taker)
    return _array(given, taker)


def values(parameters: Iterable[object]) -> list[_Value]:
    if not isinstance(parameters, (list, tuple)) and (
        isinstance(parameters, str | bytes | Mapping) or not isinstance(parameters, Iterable)
    ):
        raise TypeError("parameters are a list, with a value for each ?")
    return [value(given) for given in parameters]
