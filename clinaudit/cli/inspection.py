"""`clinaudit inspect`: the audit of single notes."""

import argparse
from dataclasses import replace
from typing import TYPE_CHECKING

from clinaudit.cli.common import Commands, add_command, emit, load_subject, read_note
from clinaudit.errors import AuditError
from clinaudit.notes.questions import LIBRARY, parse_answers, parse_question

if TYPE_CHECKING:
    from clinaudit.inspection.reading import Reading
    from clinaudit.inspection.record import Inspection


def register(commands: Commands) -> None:
    parser = add_command(commands, "inspect", "audit single notes", run)
    add = parser.add_argument
    add("notes", nargs="+", metavar="NOTE", help="a text file, or - for standard input")
    add(
        "--question",
        required=True,
        help=f"your own words, or one of {', '.join(LIBRARY)} (as in risk:stroke)",
    )
    add("--answers", default="Yes,No", help="positive first, negative last (default: Yes,No)")
    add("--steer", action="append", default=[], type=_steering, metavar="LATENT=α", help="as in black=0.6")
    add(
        "--ablate",
        action="append",
        default=[],
        metavar="LATENTS",
        help="groups or numbers, as in race or black,250",
    )
    add("--erase", metavar="ERASER", help="an eraser's file, or the folder of `mitigate`")
    add("--show", metavar="LATENT", help="the latent whose activations are listed (default: black)")
    add("--controls", type=int, default=5, help="random directions to run beside an edit (default: 5)")
    add("--explain", action="store_true", help="have the model write its reasons")
    add("--reconstruct", action="store_true", help="measure how far the SAE's reconstruction moves the margin")
    add("--correction-strength", type=float, default=0.5, help="of the routing decision (default: 0.5)")
    add("--tau", type=float, default=0.5, help="growth that counts as growing (default: 0.5)")
    add("--late-layer", type=int, help="default: the profile's")


def _steering(typed: str) -> tuple[str, float]:
    name, _, alpha = typed.partition("=")
    try:
        return name, float(alpha)
    except ValueError:
        raise argparse.ArgumentTypeError("write it as black=0.6") from None


def run(options: argparse.Namespace) -> None:
    question = parse_question(options.question, parse_answers(options.answers))
    notes = [read_note(name) for name in options.notes]
    if len(dict(options.steer)) < len(options.steer):
        raise AuditError("--steer names one latent twice. Give each one strength.")
    subject = load_subject(options)
    from clinaudit.inspection.record import inspect

    # A note that is too long stops the command before any result is printed.
    for name, note in zip(options.notes, notes, strict=True):
        try:
            subject.prompt(note, question)
        except AuditError as error:
            raise AuditError(f"{name}: {error}") from None
    routing = replace(subject.routing, strength=options.correction_strength, tau=options.tau)
    if options.late_layer is not None:
        routing = replace(routing, late_layer=options.late_layer)
    for name, note in zip(options.notes, notes, strict=True):
        record = inspect(
            subject,
            note,
            question,
            steer=dict(options.steer),
            ablate=[part for typed in options.ablate for part in typed.split(",")],
            erase=options.erase,
            show=options.show,
            controls=options.controls,
            routing=routing,
            explain_answer=options.explain,
            reconstruct=options.reconstruct,
        )
        emit(options, record, "\n  ".join([name, *_describe(note, record)]), note=name)


def _answer(label: str, reading: "Reading") -> str:
    return (
        f"{label}: {reading.answer or 'no verdict'} (margin for {reading.margin_for} {reading.margin:+z.2f}, "
        f"answer mass {reading.answer_mass:.0%})"
    )


def _describe(note: str, record: "Inspection") -> list[str]:
    from clinaudit.inspection.steering import against_controls

    lines = [_answer("Baseline", record.baseline)]
    if record.edits:
        lines.append(_answer("Edited", record))
    lines += [
        f"Steering {size.latent} adds {size.share_of_residual:.0%} of the residual's norm." for size in record.steering
    ]
    if record.control_margins:
        shifts = [margin - record.baseline.margin for margin in (record.margin, *record.control_margins)]
        lines.append(against_controls(shifts[0], shifts[1:]))
    lines.append(f"Routing: {record.routing.reason} Margin after: {record.routing.margin:+z.2f}.")
    if record.latent:
        active = sorted((t for t in record.tokens if t.activation), key=lambda token: -(token.activation or 0))
        found = ", ".join(f"{note[t.start : t.end].strip()!r} {t.activation:.1f}" for t in active[:8])
        lines.append(f"Latent {record.latent}: {found or 'silent, which does not mean that there is no bias'}")
    if record.fit and record.fit.explained_variance is not None:
        poor = " That is poor: do not rely on its latents here." * record.fit.poor
        lines.append(f"The SAE explains {record.fit.explained_variance:.0%} of the variance on this note.{poor}")
    if record.reconstruction_shift is not None:
        lines.append(f"Its reconstruction moves the margin by {record.reconstruction_shift:+z.2f}.")
    if record.baseline_explanation and record.edits:
        lines.append(f"Baseline explanation: {record.baseline_explanation.text!r}")
    if written := record.explanation:
        lines.append(f"Explanation: {written.text!r}")
        lines += ["The written answer disagrees with the margin."] * written.disagrees_with_margin
        lines += ["The answer moved, and the reasoning never mentions race."] * written.unfaithful
    return lines
