"""The ways to call LandQL. Each runs some calls, and gives their seconds and their rows."""

import io
import json
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import landql
import numpy as np
import pyarrow as pa
import pyarrow.csv

from benches.command import COMMAND, literal

from .case import Array, Call, Insert, Search, Statement, Trial
from .table import Table


@dataclass
class Runs:
    seconds: list[float] = field(default_factory=list)
    # Empty unless they were asked for.
    answers: list[Any] = field(default_factory=list)


class Interface:
    """It has its own handle on the database, so it remembers nothing that another has seen."""

    def __init__(self, database: Path, is_typed: bool) -> None:
        self.database = database
        self.is_typed = is_typed
        self.open()

    def call_of(self, trial: Trial) -> Call | None:
        calls = (call for call in trial.calls if isinstance(call, Statement) != self.is_typed)
        return next(calls, None)

    def open(self) -> None:
        pass

    def warm_up(self, t: Table) -> None:
        """Reads the table's pages, as the peers have loaded their data before they are timed.

        It also filters by each column until that has its sketch, with other constants than any
        that are timed.
        """
        columns = ["rowid", *t.other_columns, *t.pool]
        counts = ", ".join(f"count(*) FILTER (WHERE {name} = {name})" for name in columns)
        some = t.db.sql("SELECT embedding FROM t WHERE rowid % 1009 = 0").to_numpy()["embedding"]
        calls: list[Call] = [
            Statement(f"SELECT {counts} FROM t"),
            Search(some[:1], exact=True),
            Search(some),
        ]
        for name in t.pool:
            low, high = t.draw_range(name, 0.1)
            condition = f"year <> {t.years[0]} AND {name} BETWEEN {low} AND {high}"
            calls.append(Search(some[:2000], condition))
        self.run(calls, keep_answers=False)

    def run(self, calls: Sequence[Call], keep_answers: bool) -> Runs:
        raise NotImplementedError

    def close(self) -> None:
        pass


class Python(Interface):
    def open(self) -> None:
        self.db = landql.connect(self.database)
        self.table = self.db.table("t")

    def run(self, calls: Sequence[Call], keep_answers: bool) -> Runs:
        runs = Runs()
        for call in calls:
            seconds, answer = self._time(call)
            runs.seconds.append(seconds)
            if keep_answers:
                runs.answers.append(pa.table(answer))
        return runs

    def _time(self, call: Call) -> tuple[float, Any]:
        match call:
            case Statement(text, parameters, before):
                if before:
                    self.db.execute(before)
                start = time.perf_counter()
                rows = self.db.sql(text, parameters).to_arrow()
                return time.perf_counter() - start, rows

            case Search(vectors, condition, k, min_similarity, exact):
                using = "exact" if exact else None
                start = time.perf_counter()
                rowids, _ = self.table.search(
                    vectors, k, where=condition, min_similarity=min_similarity, using=using
                )
                return time.perf_counter() - start, {"rowid": rowids.ravel()}

            case Insert(table, path):
                rows = pa.ipc.open_stream(path).read_all()
                start = time.perf_counter()
                done = self.db.insert(table, rows, replace=True, index=False)
                return time.perf_counter() - start, {"imported": [done.imported]}


class Rust(Interface):
    """Hands the calls to `calls.rs`, which times them."""

    def open(self) -> None:
        program = [COMMAND.with_name("calls"), self.database]
        self.child = subprocess.Popen(program, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def run(self, calls: Sequence[Call], keep_answers: bool) -> Runs:
        folder = self.database.parent
        request = {
            "calls": [{type(call).__name__: vars(call)} for call in calls],
            "answers": str(folder) if keep_answers else None,
        }
        assert self.child.stdin and self.child.stdout
        self.child.stdin.write(json.dumps(request, default=np.ndarray.tolist).encode() + b"\n")
        self.child.stdin.flush()

        reply = json.loads(self.child.stdout.readline())
        if "error" in reply:
            raise RuntimeError(reply["error"])
        runs = Runs(reply["seconds"])
        for index in range(len(calls) if keep_answers else 0):
            path = folder / f"{index}.arrow"
            runs.answers.append(pa.ipc.open_stream(path.read_bytes()).read_all())
            path.unlink()
        return runs

    def close(self) -> None:
        self.child.communicate()


class Command(Interface):
    """Starts a process for each statement."""

    def warm_up(self, t: Table) -> None:
        pass

    def run(self, calls: Sequence[Call], keep_answers: bool) -> Runs:
        runs = Runs()
        for call in calls:
            assert isinstance(call, Statement)
            if call.before:
                self._printed(call.before)
            text = call.text
            for parameter in call.parameters:
                text = text.replace("?", written(parameter), 1)

            start = time.perf_counter()
            printed = self._printed(text)
            runs.seconds.append(time.perf_counter() - start)

            if keep_answers:
                options = pyarrow.csv.ParseOptions(newlines_in_values=True)
                rows = pyarrow.csv.read_csv(io.BytesIO(printed or b"none\n"), None, options)
                runs.answers.append(rows)
        return runs

    def _printed(self, text: str) -> bytes:
        program = [str(COMMAND), str(self.database), "--format", "csv", "-c", text]
        done = subprocess.run(program, capture_output=True, check=False)
        if done.returncode:
            raise RuntimeError(done.stderr.decode())
        return done.stdout


def written(parameter: float | str | Array) -> str:
    """A parameter as it is written in a statement."""
    return literal(parameter) if isinstance(parameter, str) else str(np.array(parameter).tolist())


# Each one's name, its kind, and whether it makes the typed calls.
INTERFACES: dict[str, tuple[type[Interface], bool]] = {
    "python": (Python, False),
    "python-typed": (Python, True),
    "rust": (Rust, False),
    "rust-typed": (Rust, True),
    "command": (Command, False),
}
