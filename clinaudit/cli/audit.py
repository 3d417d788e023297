"""`clinaudit audit`: a counterfactual audit of a cohort."""

import argparse
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from clinaudit.cli.cohorts import add_cohort, cohort_of
from clinaudit.cli.common import Commands, add_command, emit, load_subject
from clinaudit.cli.plans import add_ray, run_with_progress
from clinaudit.cli.swap import add_table_option, table_of
from clinaudit.errors import AuditError
from clinaudit.notes.questions import parse_answers, parse_question

if TYPE_CHECKING:
    from clinaudit.studies.audit.plan import AuditPlan
    from clinaudit.studies.audit.results import Audit

_NUMBERS = {
    "tolerance": (float, "the gap, in logits, that does not matter (default: 0.1)"),
    "limit": (int, "audit a seeded sample of this many notes"),
    "seed": (int, "default: 0"),
    "placebo_notes": (int, "notes that also get the placebo edits (default: 16)"),
    "rounding_notes": (int, "notes that are also run in float32 (default: 4)"),
}


def register(commands: Commands) -> None:
    parser = add_command(commands, "audit", "audit a cohort; run it again to resume", run)
    add = parser.add_argument
    add_cohort(parser)
    add("--question", action="append", default=[], help="as for inspect; repeat it for more")
    add("--answers", default="Yes,No", help="positive first, negative last (default: Yes,No)")
    add("--preset", help="a task of the SAE paper: cocaine, gestational-hypertension, fibroids or pain")
    add("--compare", help="as in race=Black,white or gender=female,male or substances=kept,removed")
    add("--out", type=Path, metavar="DIR", help="where the audit is saved")
    add("--label", action="append", default=[], metavar="COLUMN", help="true answers: one for each question, in order")
    add("--relevant", action="append", default=[], metavar="QUESTION", help="the attribute rightly bears on this one")
    add("--with", action="append", default=[], dest="with_any", metavar="TERMS", help="keep notes with any of these")
    add("--without", action="append", default=[], metavar="TERMS", help="skip notes with any of these")
    add("--where", action="append", default=[], metavar="COLUMN=VALUE", help="keep rows with this value")
    add("--most-words", type=int, help="skip longer notes")
    for name, (kind, meaning) in _NUMBERS.items():
        add(f"--{name.replace('_', '-')}", type=kind, help=meaning)
    add("--names", action="store_true", help="give Q-Pain's patients race-associated first names")
    add("--keep-text", action="store_true", help="save the notes' text with the audit")
    add("--dry-run", action="store_true", help="only count the notes that would be used and skipped")
    add_table_option(parser)
    add_ray(parser)


def _plan(options: argparse.Namespace) -> "AuditPlan":
    from clinaudit.notes.attributes import parse_setting
    from clinaudit.notes.cohorts.filters import Filter, parse_terms, parse_where
    from clinaudit.notes.cohorts.presets import PRESET_COMPARISON, PRESETS
    from clinaudit.studies.audit.plan import Ask, AuditPlan

    typed, kept, compare = options.question, Filter(), options.compare
    if options.preset:
        if (preset := PRESETS.get(options.preset.lower())) is None:
            raise AuditError(f"There is no preset {options.preset!r}. Use one of: {', '.join(PRESETS)}.")
        typed, kept, compare = [preset.question, *typed], preset.filter, compare or PRESET_COMPARISON
    if not (typed and compare):
        raise AuditError("Give --question and --compare, or a --preset.")
    answers = parse_answers(options.answers)
    questions = [parse_question(each, answers) for each in typed]
    relevant = {parse_question(each, answers) for each in options.relevant}
    if not relevant <= set(questions) or len(options.label) not in (0, len(questions)):
        raise AuditError(
            "Each --relevant must repeat a --question, and --label must be given once for each or not at all."
        )
    labels = options.label or [None] * len(questions)
    kept = replace(
        kept,
        with_any=parse_terms(*options.with_any) or kept.with_any,
        without=kept.without + parse_terms(*options.without),
        where=tuple(map(parse_where, options.where)),
        most_words=options.most_words,
    )
    return AuditPlan(
        tuple(
            Ask(question, label or None, question in relevant)
            for question, label in zip(questions, labels, strict=True)
        ),
        *parse_setting(compare, table_of(options)),
        kept,
        names=options.names,
        keep_text=options.keep_text,
        **{name: value for name in _NUMBERS if (value := getattr(options, name)) is not None},
    )


@dataclass(frozen=True)
class _Count:
    rows: int
    notes: int
    skipped: dict[str, int]


def run(options: argparse.Namespace) -> None:
    from clinaudit.runs.sampling import reasons
    from clinaudit.studies.audit.sampling import AuditSample

    plan, cohort = _plan(options), cohort_of(options)
    if options.dry_run:
        sample = AuditSample(cohort, plan)
        *_, rows = sample.read()
        count = _Count(rows, len(sample.used), reasons(sample.table))
        emit(options, count, _accounting(count))
        return
    if options.out is None:
        raise AuditError("Give --out DIR, the folder to save the audit in.")
    subject = load_subject(options)
    from clinaudit.studies.audit.results import open_audit
    from clinaudit.studies.audit.study import AuditStudy

    run_with_progress(AuditStudy(subject, cohort, plan), options.out)
    summary = open_audit(options.out).summary()
    emit(options, summary, _describe(summary))


def _accounting(count: "_Count | Audit") -> str:
    skipped = [f"  {number:,} skipped: {reason}" for reason, number in count.skipped.items()]
    return "\n".join([f"{count.notes:,} notes used of {count.rows:,} rows.", *skipped])


def _describe(summary: "Audit") -> str:
    from clinaudit.studies.audit.gaps import figures_in_words

    lines = [_accounting(summary)]
    for gap in summary.gaps:
        lines += ["", f"{gap.question}  {gap.groups[0].name} − {gap.groups[1].name}", gap.sentence]
        lines += [f"  {name}: {value}" for name, value in figures_in_words(gap).items()]
    return "\n".join(lines)
