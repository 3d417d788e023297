"""A toy study: the mean margin of one question over a cohort."""

from clinaudit.runs.definition import Study

STUDY = Study(
    name="lean",
    package=__name__,
    command=("study", "lean"),
    summary="measure the mean margin of a question",
    title="Lean",
    question="Which answer does the model lean to?",
    saved="results:SavedLean",
    passes="study:LeanStudy",
)
