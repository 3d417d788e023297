"""Times each feature through each interface, beside a baseline and the hardware's limit, in one run.

The usual baseline is the "stock path": TransformerLens with a SAELens hook, in the same dtype.
"""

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
class Timing:
    """One case's median time at one prompt length."""

    name: str
    tokens: int
    seconds: float
    against: str  # what `stock_seconds` is the time of
    stock_seconds: float
    ratio: float  # how many times faster than the baseline
    share_of_limit: float | None  # None where no pass runs in this process
    amount: int | None
    unit: str | None
    lens_difference: float | None  # from the stock path's margin, at the worst layer


@dataclass(frozen=True)
class Benchmark:
    rows: list[Timing]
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
    report: Callable[[Timing], object] = lambda _: None,
) -> Benchmark:
    """`model` is the options that load `subject` in a command. The inputs are cut from `texts`, or the samples."""
    names = _chosen(subject, only)
    if repeats < 1 or not all(0 < count <= MOST_NOTES for count in notes):
        raise AuditError(f"The repeats must be 1 or more, and a cohort must have from 1 to {MOST_NOTES:,} notes.")
    network = subject.engine.network
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        cases: list[tuple[str, int, Case]] = []
        for length in tokens:
            for number, count in enumerate(notes):
                inputs = Inputs(
                    subject, model=tuple(model), tokens=length, notes=count, texts=texts, folder=folder, stack=stack
                )
                for name in names:
                    # A case with no cohort is the same at every cohort size.
                    if (case := CASES[name](inputs)).unit == "notes" or number == 0:
                        cases.append((name, length, case))
        finish(warm_up(subject.engine, subject.profile.lead("black")))
        for _, _, case in cases:
            if case.in_process and (network.device.type != "cpu" or not case.once):
                case.prepare()
                case.run()
        peak, limits, rows = _peak_bytes(network.device), measure_limits(network), []
        for name, length, case in cases:
            trials = list(_trials(subject, case, limits, 1 if case.once else repeats))
            rows.append(_timing(name, length, case, trials))
            report(rows[-1])
    agrees = all((row.lens_difference or 0) <= TOLERANCE[network.dtype] for row in rows)
    return Benchmark(rows=rows, repeats=repeats, limits=limits, engine_peak_bytes=peak, agrees=agrees)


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
class _Trial:
    seconds: float
    limit_seconds: float
    result: object
    baseline: Baseline


def _trials(subject: Subject, case: Case, limits: Limits, repeats: int) -> Iterator[_Trial]:
    # Both paths end by copying their results to the CPU, so a GPU's queue is empty when the clock stops.
    for _ in range(repeats):
        case.prepare()
        with metered(subject.engine.network, limits) as least_seconds:
            began = time.perf_counter()
            result = case.run()
            seconds = time.perf_counter() - began
        baseline = case.baseline(result) if case.baseline else Baseline(sum(least_seconds))
        yield _Trial(seconds=seconds, limit_seconds=sum(least_seconds), result=result, baseline=baseline)


def _timing(name: str, tokens: int, case: Case, trials: list[_Trial]) -> Timing:
    seconds = statistics.median(trial.seconds for trial in trials)
    baseline = statistics.median(trial.baseline.seconds for trial in trials)
    differences = [trial.baseline.lens_difference for trial in trials if trial.baseline.lens_difference is not None]
    return Timing(
        name=name,
        tokens=tokens,
        seconds=seconds,
        against=case.against if case.baseline else "the limit",
        stock_seconds=baseline,
        ratio=baseline / seconds,
        share_of_limit=statistics.median(trial.limit_seconds for trial in trials) / seconds or None,
        amount=case.amount(trials[0].result) if case.amount else None,
        unit=case.unit,
        lens_difference=max(differences, default=None),
    )


def _peak_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.max_memory_reserved(device)
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
