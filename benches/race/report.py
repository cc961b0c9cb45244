"""A group's results as a Markdown table."""

from collections.abc import Callable, Iterable
from statistics import geometric_mean

from .case import Score
from .measure import Result


def print_row(cells: Iterable[str]) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def figure(number: float) -> str:
    """Two or three digits, without an exponent."""
    if number >= 10:
        return f"{number:,.0f}"
    return f"{number:.1f}" if number >= 1 else f"{number:.2g}"


def duration(seconds: float) -> str:
    if seconds < 1e-3:
        return f"{figure(seconds * 1e6)} µs"
    return f"{figure(seconds * 1e3)} ms" if seconds < 1 else f"{figure(seconds)} s"


def verdict(result: Result) -> str:
    """The score of the first interface, unless another failed."""
    if result.error:
        return f"**Failed:** {result.error}"
    score = min(result.scores.values(), key=Score.passes)
    if score.least == 1:
        return f"**Not {score.name}**" if result.has_failed() else score.name.capitalize()

    text = f"{score.name} {score.ours:.3f}"
    if score.peer is not None:
        text += f" against {score.peer:.3f}"
    return f"**Too low:** {text}" if result.has_failed() else text[0].upper() + text[1:]


def print_header(group: str, interfaces: list[str]) -> None:
    print(f"\n### `{group}`\n")
    names = [name.capitalize().replace("-", ", ") for name in interfaces]
    print_row(["Work", "Fastest peer", "Its time", *names, "Check"])
    print("|---|---|--:|" + "--:|" * len(interfaces) + "---|")


def print_result(result: Result, interfaces: list[str]) -> None:
    peer = ["", ""]
    if result.peers:
        fastest = min(result.peers, key=result.peers.__getitem__)
        peer = [fastest, duration(result.peers[fastest])]

    cells = {name: duration(seconds) for name, seconds in result.seconds.items()}
    for name, ratio in result.ratios().items():
        cells[name] += f" ({figure(ratio)}×)"
    times = [cells.get(name, "") for name in interfaces]
    print_row([result.case, *peer, *times, verdict(result)])


def print_summary(results: list[Result], interfaces: list[str]) -> None:
    of_cases = [result.ratios() for result in results]
    columns = [[ratios[name] for ratios in of_cases if name in ratios] for name in interfaces]
    if not any(columns):
        return
    summaries: dict[str, Callable[[list[float]], float]] = {
        "Geometric mean": geometric_mean,
        "Worst": min,
    }
    for title, summary in summaries.items():
        cells = [f"**{figure(summary(ratios))}×**" if ratios else "" for ratios in columns]
        print_row([f"**{title}**", "", "", *cells, ""])
