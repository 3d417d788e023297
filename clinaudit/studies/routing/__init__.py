"""Whether routing helps on a model and task, beside its baselines and a fitted router."""

from clinaudit.runs.definition import Study

STUDY = Study(
    name="tgs",
    package=__name__,
    command=("tgs",),
    summary="evaluate routing against its baselines, and fit a router",
    title="Routing",
    question="Does trajectory-guided steering (TGS) help on this task?",
    saved="results:SavedRouting",
    passes="study:RoutingStudy",
    page="routing",
)
