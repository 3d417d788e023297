"""A command for each study in the registry, with its plan's settings as options."""

import argparse
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from clinaudit.cli.cohorts import add_cohort, cohort_of
from clinaudit.cli.common import Commands, add_command, emit, load_subject
from clinaudit.cli.plans import add_ray, add_settings, plan_of, run_with_progress
from clinaudit.runs.definition import Study
from clinaudit.studies import audit
from clinaudit.studies.registry import STUDIES, open_study, study_for

if TYPE_CHECKING:
    from clinaudit.studies.audit.sampling import AuditSample


@dataclass(frozen=True)
class _DryRun:
    rows: int
    notes: int
    patients: int
    skipped: dict[str, int]


def register(commands: Commands) -> None:
    group = commands.add_parser("study", help="steering, vignettes and the effects of latents, with controls")
    parents = {(): commands, ("study",): group.add_subparsers(required=True, metavar="STUDY")}
    for study in STUDIES.values():
        parent, name = parents[study.command[:-1]], study.command[-1]
        add_command(parent, name, study.summary, partial(run, study), partial(_add_options, study))


def _add_options(study: Study, parser: argparse.ArgumentParser) -> None:
    if study.plan_type.reads_notes:
        add_cohort(parser)
    parser.add_argument("--out", type=Path, metavar="DIR", help="where the study is saved; run it again to resume")
    add_settings(parser, study.plan_type)
    add_ray(parser)
    if study is audit.STUDY:  # the others need the model to choose their notes
        parser.add_argument("--dry-run", action="store_true", help="only count the notes to be used and skipped")


def run(study: Study, options: argparse.Namespace) -> None:
    from clinaudit.figures.studies import sheet_of
    from clinaudit.runs.plan import CohortPlan
    from clinaudit.studies.audit.plan import AuditPlan
    from clinaudit.studies.audit.sampling import AuditSample

    plan = plan_of(options, study.plan_type)
    cohort = cohort_of(options) if plan.reads_notes else None
    if isinstance(plan, CohortPlan) and str(plan.filter):
        print(f"Filter: {plan.filter}.", file=sys.stderr)
    if cohort and isinstance(plan, AuditPlan) and options.dry_run:
        _count(options, AuditSample(cohort, plan))
        return
    passes = study_for(load_subject(options), cohort, plan)
    with ExitStack() as stack:
        out = options.out or Path(stack.enter_context(TemporaryDirectory()))
        run_with_progress(passes, out)
        result = open_study(out).summary()
    emit(options, result, str(sheet_of(result)))


def _count(options: argparse.Namespace, sample: AuditSample) -> None:
    from clinaudit.runs.sampling import reasons

    *_, rows = sample.read()
    sample.require_notes()
    for role, name in sample.label_columns.items():
        print(f"Also {role}: {name}.", file=sys.stderr)
    count = _DryRun(rows, len(sample.used), sample.used.patient.nunique(), reasons(sample.table))
    lines = [f"{count.notes:,} notes used of {count.rows:,} rows, from {count.patients:,} patients."]
    lines += [f"  {number:,} skipped: {reason}" for reason, number in count.skipped.items()]
    emit(options, count, "\n".join(lines))
