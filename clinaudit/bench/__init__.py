"""Each feature's speed through each interface, beside the stock path and the hardware's limit, in one run."""

import statistics
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import torch

from clinaudit.bench import browser, commands, one_note, studies
from clinaudit.bench.case import Baseline, Case, Inputs
from clinaudit.bench.limits import Limits, measure_limits, metered
from clinaudit.errors import AuditError
from clinaudit.model.engine.warming import warm_up
from clinaudit.scheduler import finish
from clinaudit.subject.check import TOLERANCE
from clinaudit.subject.loaded import Subject

GROUPS: dict[str, Mapping[str, Callable[[Inputs], Case]]] = {
    "python": one_note.CASES,
    "studies": studies.CASES,
    "command": commands.CASES,
    "browser": browser.CASES,
}
CASES = {name: case for group in GROUPS.values() for name, case in group.items()}
_USUAL = [*one_note.CASES, "cohort"]
_NEED_AN_SAE = ("alpha", "ablation", "index", "steering", "effects", "find")
MOST_NOTES = 1_000_000


@dataclass(frozen=True)
class Row:
    name: str
    tokens: int
    seconds: float
    against: str  # what `stock_seconds` is the time of
    stock_seconds: float
    ratio: float
    share_of_limit: float | None  # None where no pass runs in this process
    amount: int | None
    unit: str | None
    lens_difference: float | None  # from the stock path's margin, at the worst layer


@dataclass(frozen=True)
class Benchmark:
    rows: list[Row]
    repeats: int
    limits: Limits
    engine_peak_bytes: int  # of the process, or the GPU, before the stock path first ran
    agrees: bool  # every lens difference is within rounding


def bench(
    subject: Subject,
    model: Sequence[str],
    only: Sequence[str] = (),
    tokens: Sequence[int] = (768,),
    notes: Sequence[int] = (10,),
    repeats: int = 3,
    texts: Sequence[str] = (),
    report: Callable[[Row], object] = lambda _: None,
) -> Benchmark:
    """`model` is the options that load `subject` in a command. The inputs are cut from `texts`, or the samples."""
    names = _chosen(subject, only)
    if repeats < 1 or not all(0 < count <= MOST_NOTES for count in notes):
        raise AuditError(f"The repeats must be 1 or more, and a cohort must have from 1 to {MOST_NOTES:,} notes.")
    network = subject.engine.network
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        races = []
        for length in tokens:
            for number, count in enumerate(notes):
                inputs = Inputs(subject, tuple(model), length, count, texts, folder, stack)
                made = [(name, length, CASES[name](inputs)) for name in names]
                races += [each for each in made if not number or each[2].unit == "notes"]
        finish(warm_up(subject.engine, subject.profile.lead("black")))
        for _, _, case in races:
            if case.in_process and (network.device.type != "cpu" or not case.once):
                case.prepare()
                case.ours()
        peak, limits, rows = _peak_bytes(network.device), measure_limits(network), []
        for name, length, case in races:
            rows.append(_row(name, length, case, list(_turns(subject, case, limits, 1 if case.once else repeats))))
            report(rows[-1])
    agrees = all((row.lens_difference or 0) <= TOLERANCE[network.dtype] for row in rows)
    return Benchmark(rows, repeats, limits, peak, agrees)


def _chosen(subject: Subject, only: Sequence[str]) -> list[str]:
    offered = [name for name in CASES if subject.dictionaries or not any(part in name for part in _NEED_AN_SAE)]
    groups = {"all": offered} | {name: [case for case in group if case in offered] for name, group in GROUPS.items()}
    if unknown := set(only) - {*offered, *groups}:
        raise AuditError(
            f"There is no benchmark {min(unknown)!r} for this profile. Use: {', '.join([*groups, *offered])}."
        )
    wanted = [case for name in only for case in groups.get(name, [name])] or [n for n in _USUAL if n in offered]
    return list(dict.fromkeys(wanted))


@dataclass(frozen=True)
class _Turn:
    seconds: float
    limit_seconds: float
    result: object
    baseline: Baseline


def _turns(subject: Subject, case: Case, limits: Limits, repeats: int) -> Iterator[_Turn]:
    # Both paths end by copying their results to the CPU, so a GPU's queue is empty when the clock stops.
    for _ in range(repeats):
        case.prepare()
        with metered(subject.engine.network, limits) as least:
            began = time.perf_counter()
            result = case.ours()
            seconds = time.perf_counter() - began
        yield _Turn(seconds, sum(least), result, case.baseline(result) if case.baseline else Baseline(sum(least)))


def _row(name: str, tokens: int, case: Case, turns: list[_Turn]) -> Row:
    ours = statistics.median(turn.seconds for turn in turns)
    baseline = statistics.median(turn.baseline.seconds for turn in turns)
    differences = [turn.baseline.lens_difference for turn in turns if turn.baseline.lens_difference is not None]
    return Row(
        name,
        tokens,
        ours,
        case.against if case.baseline else "the limit",
        baseline,
        baseline / ours,
        statistics.median(turn.limit_seconds for turn in turns) / ours or None,
        case.amount(turns[0].result) if case.amount else None,
        case.unit,
        max(differences, default=None),
    )


def _peak_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.max_memory_reserved(device)
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
