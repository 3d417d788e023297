"""`clinaudit bench`: each feature's speed, beside the stock path and the hardware's limit."""

import argparse
import sys
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from clinaudit.cli.common import Commands, add_command, emit, load_subject
from clinaudit.errors import AuditError

if TYPE_CHECKING:
    from clinaudit.bench import Timing


def whole_numbers(typed: str) -> list[int]:
    return [int(number) for number in typed.split(",")]


def register(commands: Commands) -> None:
    add = add_command(commands, "bench", "time each feature beside TransformerLens and SAELens", run).add_argument
    groups = "python, studies, command, browser or all"
    add("--only", default="", metavar="NAME,…", help=f"cases, as in first-look,new-alpha; or {groups}")
    add("--tokens", type=whole_numbers, default=[768], metavar="N,…", help="prompts' lengths (default: 768)")
    add("--notes", type=whole_numbers, default=[10], metavar="N,…", help="cohorts' sizes (default: 10)")
    add("--repeats", type=int, default=3, help="default: 3")
    add("--shape", help="random weights in place of --model: gemma-2-2b, gemma-2-9b, smollm3-3b or tiny")
    add("--text-from", type=Path, metavar="COHORT", help="cut the inputs from these notes (default: the samples)")


def run(options: argparse.Namespace) -> int:
    if options.shape and options.model:
        raise AuditError("Give --shape or --model, not both.")
    from clinaudit.bench import bench
    from clinaudit.bench.shapes import save_shape
    from clinaudit.notes.cohorts import read_texts

    texts = read_texts(options.text_from) if options.text_from else []
    only = [name.strip() for name in options.only.split(",") if name.strip()]
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        if options.shape:
            options.model = save_shape(options.shape, Path(folder), options.precision)
        subject = load_subject(options)
        model = [f"--model={options.model or subject.profile.name}", f"--precision={options.precision}"]
        rows_to = sys.stderr if options.json else sys.stdout
        sizes = (options.tokens, options.notes, options.repeats)
        result = bench(subject, model, only, *sizes, texts, lambda row: print(_line(row), file=rows_to, flush=True))
    limits = result.limits
    lines = [
        f"Limits: {limits.flops_per_second / 1e9:,.0f} GFLOP/s and {limits.bytes_per_second / 1e9:,.0f} GB/s. "
        f"Peak memory of the engine: {result.engine_peak_bytes / 1e9:.2f} GB.",
    ]
    if not result.agrees:
        lines.append("FAIL: a margin differs from the stock path's by more than rounding.")
    emit(options, result, "\n".join(lines), setup=asdict(subject.setup))
    return 0 if result.agrees else 1


def _line(row: Timing) -> str:
    parts = [f"{row.name:20}{row.tokens:5} tokens {row.seconds:9.4f} s {row.ratio:8.2f}× {row.against}"]
    parts += [f"{row.share_of_limit:.0%} of the limit"] if row.share_of_limit else []
    parts += [f"{row.amount:,} {row.unit}, {row.amount / row.seconds:,.2f} a second"] if row.amount else []
    parts += [] if row.lens_difference is None else [f"margins within {row.lens_difference:.3f}"]
    return " · ".join(parts)
