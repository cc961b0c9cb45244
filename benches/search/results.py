"""The records that a run produces, and their JSON form."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Build:
    name: str
    wall_seconds: float
    cpu_seconds: float
    bytes_on_disk: int


@dataclass(frozen=True)
class Point:
    """One setting under one filter, measured over the first `queries` queries."""

    filter: str
    label: str
    queries: int
    recall: float
    mean_us: float
    p50_us: float
    p99_us: float


@dataclass(frozen=True)
class FilterSummary:
    name: str
    sql: str | None
    matches: int


@dataclass(frozen=True)
class SystemResult:
    build: Build
    points: list[Point]

    @property
    def is_landql(self) -> bool:
        return self.build.name.startswith("LandQL")

    def under(self, where: FilterSummary) -> list[Point]:
        return [point for point in self.points if point.filter == where.name]


@dataclass(frozen=True)
class Results:
    dataset: str
    synthetic: bool
    rows: int
    machine: str
    filters: list[FilterSummary]
    systems: list[SystemResult] = field(default_factory=list)
    # The reason for each system that was skipped or failed.
    not_run: dict[str, str] = field(default_factory=dict)

    @property
    def title(self) -> str:
        return f"{self.dataset}, {self.rows:,} {'synthetic ' if self.synthetic else ''}rows"

    def caption(self, where: FilterSummary) -> str:
        if where.sql is None:
            return "No filter"
        return f"{100 * where.matches / self.rows:.2g}% of rows: {where.sql}"

    def write(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self), indent=1) + "\n")

    @staticmethod
    def read(path: Path) -> "Results":
        fields = json.loads(path.read_text())
        fields["filters"] = [FilterSummary(**f) for f in fields["filters"]]
        fields["systems"] = [
            SystemResult(Build(**s["build"]), [Point(**p) for p in s["points"]])
            for s in fields["systems"]
        ]
        return Results(**fields)
