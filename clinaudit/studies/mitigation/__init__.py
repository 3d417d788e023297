"""Mitigations side by side, and the eraser that one of them fits."""

from clinaudit.runs.definition import Study

STUDY = Study(
    name="mitigation",
    package=__name__,
    command=("mitigate",),
    summary="compare mitigations on held-out notes, and fit an eraser",
    title="Mitigations",
    question="What removes the gap on held-out notes, and what does it harm?",
    saved="results:SavedMitigation",
    passes="study:MitigationStudy",
)
