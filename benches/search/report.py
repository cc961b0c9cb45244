"""Turns results into Markdown tables and a plot: python -m benches.search.report RESULTS.json"""

import argparse
from pathlib import Path

from .plot import draw
from .results import FilterSummary, Point, Results, SystemResult

RECALL_TARGETS = (0.95, 0.99)


def publish(results: Results, out: Path) -> None:
    """Prints the tables, and writes them and the plot into `out`."""
    text = markdown(results)
    print(f"\n{text}")
    (out / f"{results.dataset}.md").write_text(text)
    if results.systems:
        draw(results, [out / f"{results.dataset}.{kind}" for kind in ("svg", "png")])


def markdown(results: Results) -> str:
    lines = [
        f"## {results.title}",
        "",
        f"Top 10, one thread, one query a call, on {results.machine}. A time is the mean of the",
        "fastest setting that reaches the recall. A ratio is that time over LandQL's best.",
    ]
    for where in results.filters:
        lines += ["", f"### {results.caption(where)}", "", *_search_table(results, where)]
    lines += ["", "### Build", "", *_build_table(results)]
    if results.not_run:
        lines += ["", *(f"- {key} {reason}" for key, reason in results.not_run.items())]
    return "\n".join(lines) + "\n"


def _fastest(system: SystemResult, where: FilterSummary, recall: float) -> Point | None:
    reaching = [point for point in system.under(where) if point.recall >= recall]
    return min(reaching, key=lambda point: point.mean_us, default=None)


def _search_table(results: Results, where: FilterSummary) -> list[str]:
    systems = [system for system in results.systems if system.under(where)]
    header, rows = ["System"], [[system.build.name] for system in systems]
    for recall in RECALL_TARGETS:
        points = [_fastest(system, where, recall) for system in systems]
        ours = [p.mean_us for s, p in zip(systems, points, strict=True) if p and s.is_landql]
        header += [f"µs at {recall}", *(["Ratio"] if ours else []), "Setting"]
        for row, system, point in zip(rows, systems, points, strict=True):
            row.append(f"{point.mean_us:,.1f}" if point else "-")
            if ours:
                row.append(f"{point.mean_us / min(ours):,.2f}x" if point else "-")
            if point:
                row.append(f"{point.label} ({point.recall:.3f}, {point.queries:,} queries)")
            else:
                row.append(f"best recall {max(p.recall for p in system.under(where)):.3f}")
    return _table(header, rows)


def _build_table(results: Results) -> list[str]:
    rows = [
        [
            build.name,
            f"{build.cpu_seconds:,.1f}",
            f"{build.wall_seconds:,.1f}",
            f"{build.bytes_on_disk / results.rows:,.0f}",
        ]
        for build in (system.build for system in results.systems)
    ]
    return _table(["System", "CPU seconds", "Wall seconds", "Bytes a row"], rows)


def _table(header: list[str], rows: list[list[str]]) -> list[str]:
    return [f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), *rows)]


def main() -> None:
    cli = argparse.ArgumentParser(prog="python -m benches.search.report", description=__doc__)
    cli.add_argument("results", type=Path)
    cli.add_argument("--out", type=Path, metavar="DIR", help="default: beside the results")
    args = cli.parse_args()
    out = args.out or args.results.parent
    out.mkdir(parents=True, exist_ok=True)
    publish(Results.read(args.results), out)


if __name__ == "__main__":
    main()
