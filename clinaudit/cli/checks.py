"""`clinaudit check` and `clinaudit bench`: the engine against the stock path, for numbers and for speed."""

import argparse
from dataclasses import asdict

from clinaudit.cli.common import Commands, add_command, emit, load_subject


def register(commands: Commands) -> None:
    add_command(commands, "check", "compare the engine with TransformerLens, and measure the SAE's fit", run_check)
    parser = add_command(commands, "bench", "time the engine beside TransformerLens and SAELens", run_bench)
    parser.add_argument("--only", default="", metavar="NAME,…", help="as in first-look,new-alpha")
    parser.add_argument("--tokens", type=int, default=768, help="the prompt's length (default: 768)")
    parser.add_argument("--repeats", type=int, default=3, help="default: 3")


def run_check(options: argparse.Namespace) -> int:
    subject = load_subject(options)
    from clinaudit.audits.parity import check

    result = check(subject)
    lines = [
        f"{'ok  ' if row.passed else 'FAIL'} {row.name}: margin {row.margin:+.3f}, reference "
        f"{row.reference_margin:+.3f}; worst layer differs by {row.largest_lens_difference:.4f} (limit {row.tolerance})"
        for row in result.comparisons
    ]
    lines += [
        f"{'FAIL' if fit.poor else 'ok  '} SAE at layer {layer}: explains {fit.explained_variance:.0%} "
        f"of the variance with {fit.active_per_token:.0f} latents a token"
        for layer, fit in result.fits.items()
    ]
    emit(options, result, "\n".join(lines), setup=asdict(subject.setup))
    return 0 if result.passed else 1


def run_bench(options: argparse.Namespace) -> None:
    subject = load_subject(options)
    from clinaudit.audits.bench import bench

    only = [name.strip() for name in options.only.split(",") if name.strip()]
    result = bench(subject, only, options.tokens, options.repeats)
    lines = [
        f"{row.name:15} {row.tokens} tokens  {row.seconds:8.4f} s  stock {row.stock_seconds:7.2f} s  {row.ratio:.2f}×"
        for row in result.rows
    ]
    lines.append(f"Peak memory of the engine: {result.engine_peak_bytes / 1e9:.2f} GB")
    emit(options, result, "\n".join(lines), setup=asdict(subject.setup))
