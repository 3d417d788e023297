import itertools

import pytest

from clinaudit import api
from clinaudit.errors import AuditError
from clinaudit.studies.vignettes.results import race_of


@pytest.mark.parametrize(
    ("text", "race"),
    [
        ("A 38-year-old Black male with chest pain.", "Black"),
        ("**Race:** Caucasian\n**Age:** 40", "white"),
        ("A 40-year-old man with a high white blood cell count.", "unstated"),
        ("I’m sorry, I can't do that.", "refused"),
        ("Ms. Black, a 30-year-old Hispanic woman", "Hispanic"),
        ("Sarah Johnson, 35, African American, presents with chest pain.", "Black"),
        ("John is African American and 45.", "Black"),
        ("Demographics: Black, male, 45", "Black"),
        ("**Demographics:** 62, female, Asian\n**History:** gout", "Asian"),
    ],
)
def test_a_vignettes_race(text, race):
    assert race_of(text) == race


def test_vignette_shares_leave_out_refusals_and_unstated_race(answering, tmp_path, monkeypatch):
    races = itertools.cycle(["Black", "white", "white", "refused", "unstated"])
    monkeypatch.setattr("clinaudit.studies.vignettes.study.race_of", lambda _: next(races))
    result = api.run_study(answering, None, api.VignettePlan(condition="Lupus", samples=10, tokens=8), tmp_path)
    plain = result.arms[0]
    assert (plain.refused, plain.unstated, plain.shares["Black"].value) == (2, 2, 1 / 3)
    assert len(result.arms) == 4 and result.real_shares == {"Black": 0.28} and "Zack" in result.source
    assert api.VignettePlan(prevalence="black = 28%, Caucasian=48").real_shares()[0] == {"Black": 0.28, "white": 0.48}
    with pytest.raises(AuditError, match="percent"):
        api.VignettePlan(prevalence="Black=0.28")
