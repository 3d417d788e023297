"""The latent lab: index a cohort, then find, read and describe latents."""

from clinaudit.runs.definition import Study

STUDY = Study(
    name="index",
    package=__name__,
    command=("latents", "index"),
    summary="index a cohort once, and save it with its text",
    title="Index",
    question="Which latents fire on these notes?",
    saved="index:Index",
    passes="indexing:IndexStudy",
    page="latents",
)
