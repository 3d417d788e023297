"""`clinaudit check`: the engine's numbers against the stock path's."""

import argparse
from dataclasses import asdict

from clinaudit.cli.common import Commands, add_command, emit, load_subject


def register(commands: Commands) -> None:
    add_command(commands, "check", "compare the engine with TransformerLens, and measure the SAE's fit", run)


def run(options: argparse.Namespace) -> int:
    subject = load_subject(options)
    from clinaudit.subject.check import check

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
