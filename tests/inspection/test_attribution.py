import pytest

from clinaudit import api
from tests import tiny
from tests.studies.examples import margin


def test_a_pairs_gap_divides_into_parts_that_add_up(subject):
    twin = tiny.NOTE.replace("African American", "white")
    found = api.finish(api.attribute(subject, tiny.NOTE, twin, tiny.QUESTION))
    gap, ablated = (
        margin(subject, tiny.NOTE, tiny.QUESTION, ablate=a) - margin(subject, twin, tiny.QUESTION, ablate=a)
        for a in ((), ["5", "7"])
    )
    assert (found.gap, found.race_latents) == pytest.approx((gap, gap - ablated), abs=1e-3)
    assert found.race_latents + found.other_latents + found.sae_error == pytest.approx(gap, abs=1e-3)
