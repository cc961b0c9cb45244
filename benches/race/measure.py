"""Times one case through each interface and each peer, and checks the answers."""

import gc
import pickle
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean, median
from typing import Any, TypeVar

import numpy as np

from .case import Case, Peer, Score, Trial
from .interfaces import Command, Interface, Runs

# The seconds that one timing aims for, and those past which work is done only once.
BUDGET = 0.1
LONG = 0.5

# Starting a process is slow, so the command gets fewer trials.
CHECKED_OF_COMMAND = 10
TIMED_OF_COMMAND = 3

# A mean counts the rare slow query, but of fewer trials than this, one hiccup would sway it.
FEWEST_FOR_MEAN = 30

# Reading this clears the processor's caches of the rows that the last timing read.
BALLAST = np.ones(64 << 20, np.uint8)

Work = TypeVar("Work")


@dataclass
class Result:
    case: str
    # By interface.
    seconds: dict[str, float] = field(default_factory=dict)
    scores: dict[str, Score] = field(default_factory=dict)
    # By peer.
    peers: dict[str, float] = field(default_factory=dict)
    error: str | None = None

    def ratios(self) -> dict[str, float]:
        if not self.peers:
            return {}
        fastest = min(self.peers.values())
        return {name: fastest / own for name, own in self.seconds.items() if name != "command"}

    def has_failed(self) -> bool:
        return self.error is not None or not all(score.passes() for score in self.scores.values())


def run_peers(peers: Sequence[Peer], keep_answers: bool) -> Runs:
    runs = Runs()
    for peer in peers:
        if peer.before:
            peer.before()
        start = time.perf_counter()
        answer = peer.run()
        runs.seconds.append((time.perf_counter() - start) / peer.share)
        if keep_answers:
            runs.answers.append(answer)
        del answer  # Or the next call's time would include freeing it.
    return runs


def timed(
    run: Callable[[Sequence[Work], bool], Runs], work: Sequence[Work], checked: int
) -> tuple[float, list[Any]]:
    """The usual seconds of some work, and the answers to the first of it."""
    BALLAST.max()
    start = time.perf_counter()
    first = run(work[:checked], True)
    each = (time.perf_counter() - start) / len(first.seconds)

    more = 0 if min(each, fmean(first.seconds)) > LONG else max(1, int(BUDGET / each))
    gc.disable()
    seconds = run(work[checked : checked + more], False).seconds or first.seconds
    gc.enable()
    return (fmean if len(seconds) >= FEWEST_FOR_MEAN else median)(seconds), first.answers


def mean_score(trials: list[Trial], ours: list[Any], theirs: list[Any]) -> Score:
    checked = zip(trials, ours, theirs, strict=False)
    scores = [trial.check(own, other) for trial, own, other in checked]
    return replace(scores[0], ours=fmean(score.ours for score in scores))


def measure(case: Case, interfaces: dict[str, Interface]) -> Result:
    drawn = [case.draw() for _ in range(case.trials)]
    trials = list({pickle.dumps(trial.calls): trial for trial in drawn}.values())
    result = Result(case.name)

    # The threads of BLAS and OpenMP spin for a moment after their work.
    time.sleep(0.03)

    answers = {}
    for name, interface in interfaces.items():
        calls = [call for trial in trials if (call := interface.call_of(trial))]
        is_long = any(seconds > LONG for seconds in result.seconds.values())
        if is_long or not calls:
            continue
        checked = case.checked
        if isinstance(interface, Command):
            checked = min(checked, CHECKED_OF_COMMAND)
            calls = calls[: checked + TIMED_OF_COMMAND]
        result.seconds[name], answers[name] = timed(interface.run, calls, checked)
    if not answers:
        return result

    expected: list[Any] = [None] * case.checked
    for index, peer in enumerate(trials[0].peers):
        peers = [trial.peers[index] for trial in trials]
        result.peers[peer.name], found = timed(run_peers, peers, 1 if index else case.checked)
        if index == 0:
            expected = found

    result.scores = {name: mean_score(trials, own, expected) for name, own in answers.items()}
    return result
