"""Runs statements through the `landql` command."""

import json
import subprocess
from pathlib import Path

import numpy as np


class Shell:
    """The debug build of the command, on one database."""

    command = Path(__file__).parents[2] / "target" / "debug" / "landql"

    def __init__(self, folder):
        self.folder, self.path = folder, folder / "db"

    def run(self, text):
        return subprocess.check_output([self.command, self.path, "--format", "json", "-c", text])

    def columns(self, query):
        rows = json.loads(self.run(query))
        return {
            name: np.array([np.nan if row[name] is None else row[name] for row in rows])
            for name in rows[0]
        }

    def insert(self, table, columns):
        path, values = self.folder / f"{table}.csv", np.column_stack(list(columns.values()))
        np.savetxt(path, values, "%.17g", ",", header=",".join(columns), comments="")
        self.run(f"IMPORT '{path}' INTO {table}")
