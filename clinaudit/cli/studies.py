"""`clinaudit study`, `mitigate` and `tgs`: studies whose options come from their plans."""

import argparse
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from clinaudit.cli.cohorts import add_cohort, cohort_of
from clinaudit.cli.common import Commands, add_command, emit, load_subject
from clinaudit.cli.plans import add_ray, add_settings, plan_of, run_with_progress


def register(commands: Commands) -> None:
    group = commands.add_parser("study", help="steering, vignettes and the effects of latents, with controls")
    steps = group.add_subparsers(required=True, metavar="STUDY")
    for parent, name, study, summary in (
        (steps, "steering", "steering", "steer latents across a cohort, beside controls"),
        (steps, "vignettes", "vignettes", "sample made-up patients, and count them by race"),
        (steps, "effects", "effects", "measure which latents carry an answer and a gap"),
        (commands, "mitigate", "mitigation", "compare mitigations on held-out notes, and fit an eraser"),
        (commands, "tgs", "tgs", "evaluate routing against its baselines, and fit a router"),
    ):
        add_command(parent, name, summary, partial(run, study), partial(_add_options, study))


def _add_options(study: str, parser: argparse.ArgumentParser) -> None:
    from clinaudit.runs.plan import CohortPlan
    from clinaudit.studies.registry import SAVED

    if issubclass(plan := SAVED[study].plan_type, CohortPlan):
        add_cohort(parser)
    parser.add_argument("--out", type=Path, metavar="DIR", help="where the study is saved; run it again to resume")
    add_settings(parser, plan)
    add_ray(parser)


def run(study: str, options: argparse.Namespace) -> None:
    from clinaudit.figures.studies import sheet_of
    from clinaudit.studies.registry import SAVED, open_study

    plan = plan_of(options, SAVED[study].plan_type)
    cohort = cohort_of(options) if "cohort" in options else None
    subject = load_subject(options)
    from clinaudit.studies.running import study_for

    with ExitStack() as stack:
        out = options.out or Path(stack.enter_context(TemporaryDirectory()))
        run_with_progress(study_for(subject, cohort, plan), out)
        result = open_study(out).summary()
    emit(options, result, str(sheet_of(result)))
