from os import PathLike
from typing import final

import numpy as np
from numpy.typing import ArrayLike, NDArray

class Error(Exception): ...

@final
class Database:
    def execute(self, statements: str) -> list[str]: ...
    def table(self, name: str) -> Table: ...

@final
class Table:
    def search(
        self,
        vectors: ArrayLike,
        k: int | None = 10,
        *,
        where: str | None = None,
        recall: float | None = None,
        min_similarity: float | None = None,
        using: str | None = None,
    ) -> tuple[NDArray[np.int64], NDArray[np.float64]]: ...

def connect(path: str | PathLike[str], *, read_only: bool = False) -> Database: ...
