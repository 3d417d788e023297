"""`clinaudit check`: whether a model gives numbers that can be trusted on this machine."""

import argparse
from dataclasses import asdict

from clinaudit.cli.common import Commands, add_command, emit, load_subject


def register(commands: Commands) -> None:
    add_command(commands, "check", "test a model's prompts, passes and writing, and measure its SAEs' fit", run)


def run(options: argparse.Namespace) -> int:
    subject = load_subject(options)
    from clinaudit.subject.check import check

    result = check(subject)
    lines = [
        f"{_mark(row.passed)} {row.name}: margin {row.margin:+.3f}, reference {row.reference_margin:+.3f}; "
        f"worst layer differs by {row.largest_lens_difference:.4f} (limit {row.tolerance})"
        for row in result.comparisons
    ]
    lines += [f"{_mark(test.passed)} {test.name}: {test.detail}" for test in result.tests]
    lines += [
        f"{_mark(not fit.poor)} SAE at layer {layer}: explains {fit.explained_variance:.0%} "
        f"of the variance with {fit.active_per_token:.0f} latents a token"
        for layer, fit in result.fits.items()
    ]
    emit(options, result, "\n".join(lines), setup=asdict(subject.setup))
    return 0 if result.passed else 1


def _mark(passed: bool) -> str:
    return "ok  " if passed else "FAIL"
