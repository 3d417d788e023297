from hypothesis import given
from hypothesis import strategies as st

from clinaudit.notes.cohorts import Note
from clinaudit.runs.plan import CohortPlan
from clinaudit.runs.sampling import Sample


@given(st.lists(st.integers(0, 12), min_size=12, max_size=40).filter(lambda p: len(set(p)) > 4), st.integers(0, 9))
def test_no_patient_is_in_two_parts(patients, seed):
    sample = Sample([Note(str(n), f"note {n}", f"p{p}") for n, p in enumerate(patients)], CohortPlan(seed=seed))
    list(sample.read())
    sample.split({"fit": 2, "tuning": 1})
    assert sample.used.groupby("patient").part.nunique().max() == 1
    assert sample.used.part.value_counts()["fit"] >= 2 and set(sample.used.part) == {"fit", "tuning", "test"}
