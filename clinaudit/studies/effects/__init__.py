"""Which latents and words carry an answer, and a gap."""

from clinaudit.runs.definition import Study

STUDY = Study(
    name="effects",
    package=__name__,
    command=("study", "effects"),
    summary="measure which latents carry an answer and a gap",
    title="What carries the gap",
    question="Which latents move the answer, and which the gap?",
    saved="results:SavedEffects",
    passes="study:EffectsStudy",
)
