"""What a group is made of: cases, their trials, and the calls and peers of a trial."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

K = 10

Array = NDArray[Any]


@dataclass
class Statement:
    text: str
    parameters: Sequence[float | str | Array] = ()
    # A statement that sets the stage, and is not timed.
    before: str | None = None


@dataclass
class Search:
    """The typed search of the table `t`, for each row of `vectors`."""

    vectors: Array
    condition: str | None = None
    k: int | None = K
    min_similarity: float | None = None
    exact: bool = False


@dataclass
class Insert:
    """The typed insert, in place of a table's rows. Reading the Arrow stream is not timed."""

    table: str
    path: str


Call = Statement | Search | Insert


@dataclass
class Peer:
    name: str
    run: Callable[[], Any]
    # What sets the stage, and is not timed.
    before: Callable[[], object] | None = None
    # How much of the work it does.
    share: float = 1


@dataclass
class Score:
    """How good an answer is. A case fails if the mean of `ours` is below `least`."""

    name: str
    ours: float
    peer: float | None = None
    least: float = -np.inf

    def passes(self) -> bool:
        return bool(self.ours >= self.least)


# It takes LandQL's rows, and what the trial's first peer returned.
Check = Callable[[pa.Table, Any], Score]


@dataclass
class Trial:
    # A statement, a typed call, or one of each for the same work.
    calls: list[Call]
    peers: list[Peer]
    check: Check


@dataclass
class Case:
    name: str
    draw: Callable[[], Trial]
    trials: int = 5
    # How many of them are checked.
    checked: int = 1


class Lacking(Exception):
    """The table does not have what a case needs."""
