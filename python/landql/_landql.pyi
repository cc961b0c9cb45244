from collections.abc import Callable, Generator
from os import PathLike
from pathlib import Path
from typing import TypeAlias, final

import numpy as np
from numpy.typing import ArrayLike, NDArray

__all__ = [
    "VERSION",
    "Batches",
    "Cursor",
    "Handle",
    "Server",
    "Table",
    "command",
    "note_fork",
    "print_figure",
    "serve",
]

_Value: TypeAlias = bool | int | float | str | bytes | list[_Value] | None
_Start: TypeAlias = Callable[[str, bytes, list[tuple[int, bytes]], bool], Generator[bytes | None]]

VERSION: str

@final
class Handle:
    def __new__(
        cls,
        path: str | PathLike[str],
        read_only: bool,
        language_model: bool,
        cluster: _Start | None,
    ) -> Handle: ...
    def path(self) -> Path: ...
    def query(self, text: str, parameters: list[_Value]) -> Cursor: ...
    def execute(self, text: str, parameters: list[_Value]) -> list[str]: ...
    def draw(
        self, text: str, parameters: list[_Value], as_page: bool, title: str | None
    ) -> str: ...
    def insert(
        self,
        table: str,
        source: object,
        mode: str,
        columns: list[str],
        options: list[tuple[str, _Value]],
    ) -> tuple[int, int, list[str]]: ...
    def explore(self, port: int, opens_browser: bool) -> Server: ...
    def table(self, name: str) -> Table: ...

@final
class Server:
    @property
    def url(self) -> str: ...
    def close(self) -> None: ...

@final
class Cursor:
    def columns(self) -> list[str]: ...
    def notes(self) -> list[str]: ...
    def read(self, rows: int) -> Batches: ...

@final
class Batches:
    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...

@final
class Table:
    def search(
        self,
        vectors: ArrayLike,
        k: int | None = ...,
        *,
        where: str | None = None,
        recall: float | None = None,
        min_similarity: float | None = None,
        using: str | None = None,
    ) -> tuple[NDArray[np.int64], NDArray[np.float64]]: ...

def command(arguments: list[str], interpreter: list[str]) -> int: ...
def note_fork() -> None: ...
def print_figure(svg: str, ending: str) -> tuple[bytes, str | None]: ...
def serve(name: str, shared: bytes, part: bytes, keep: int) -> bytes: ...
