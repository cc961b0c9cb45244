"""What a search system provides to be benchmarked."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from numpy.typing import ArrayLike

from .arrays import Floats
from .dataset import Dataset
from .filters import Filter

Search = Callable[[Floats], ArrayLike]


@dataclass(frozen=True)
class Setting:
    """One point on a system's curve. `search` maps a unit vector to the ids of its K nearest."""

    label: str
    search: Search
    # Settings that share a sweep run from cheap to thorough, and stop once recall is high enough.
    sweep: str = ""
    # Measured even when its sweep has stopped.
    always: bool = False


class System(Protocol):
    """Subclass this to inherit the defaults, and add a line to `systems.SYSTEMS`."""

    name: str
    # Larger tables are skipped, because the build would take too long.
    max_rows: int | None = None

    def prepare(self, dataset: Dataset, folder: Path) -> None:
        """Loads the rows into the empty `folder`, if the system stores them. It is not timed."""

    def build(self, dataset: Dataset, folder: Path) -> None:
        """Writes an index into `folder`, on all cores."""

    def load(self, dataset: Dataset, folder: Path) -> None:
        """Opens what `build` wrote. It runs in a fresh process, held to one core."""

    def settings(self, dataset: Dataset, where: Filter) -> Iterable[Setting]:
        """The settings to try under a filter; none if the system cannot apply it.

        Each is measured before the next is asked for, so a generator may change the index's state.
        """

    def bytes_on_disk(self, folder: Path) -> int:
        return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
