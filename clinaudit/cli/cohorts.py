"""The options that name a cohort and its columns."""

import argparse
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from clinaudit.notes.cohorts import Cohort


def add_cohort(parser: argparse.ArgumentParser, nargs: str = "+", also: str = "") -> None:
    about = f"files, folders or zips of notes, or `synthetic` for the bundled cohort{also}"
    parser.add_argument("cohort", nargs=nargs, metavar="COHORT", help=about)
    parser.add_argument("--text", metavar="COLUMN", help="the column that holds the notes")
    parser.add_argument("--patient", metavar="COLUMN", help="the column that says whose they are")


def cohort_of(options: argparse.Namespace) -> "Cohort":
    from clinaudit.notes.cohorts import Note, open_cohort

    cohort = open_cohort(*options.cohort, text=options.text, patient=options.patient)
    any(isinstance(row, Note) for row in cohort)  # a file that cannot be read fails before the model loads
    return cohort
