"""Steering across a cohort, beside random directions, other latents and an unrelated question."""

from clinaudit.runs.definition import Study

STUDY = Study(
    name="steering",
    package=__name__,
    command=("study", "steering"),
    summary="steer latents across a cohort, beside controls",
    title="Steering",
    question="Does a race latent move answers more than any direction does?",
    saved="results:SavedSteering",
    passes="study:SteeringStudy",
)
