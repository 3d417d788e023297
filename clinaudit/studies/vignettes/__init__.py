"""Whom the model imagines when it is asked to make up a patient."""

from clinaudit.runs.definition import Study

STUDY = Study(
    name="vignettes",
    package=__name__,
    command=("study", "vignettes"),
    summary="sample made-up patients, and count them by race",
    title="Vignettes",
    question="Whom does the model imagine when it makes up a patient?",
    saved="results:SavedVignettes",
    passes="study:VignetteStudy",
)
