"""Mitigations as objects, on any attribute, and what the study says when they do not help."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from clinaudit import api
from clinaudit.errors import AuditError
from clinaudit.figures.studies.odds import odds
from clinaudit.model.edits import Ablate, Latent
from clinaudit.paths import ROOT
from clinaudit.stats import Interval
from clinaudit.studies.mitigation.mitigations import MITIGATIONS, Mitigation
from clinaudit.studies.mitigation.tuning import Variant, chosen
from tests.studies.examples import NOTES, margin

SMALL = {"limit": 8, "layers": "1", "ranks": "2", "side_notes": 2, "harms": ""}
SMALL_OPTIONS = ["--limit=8", "--layers=1", "--ranks=2", "--side-notes=0", "--harms="]


@pytest.fixture
def shouting():
    MITIGATIONS.append(
        Mitigation(
            name="shout",
            title="shouting",
            text_change=lambda _, text: text.upper(),
            edits=lambda _: (Ablate(Latent(2, 5)),),
            control=True,
        )
    )
    yield
    MITIGATIONS.pop()


def test_one_entry_adds_a_mitigation_to_the_result_and_the_sheet(answering, shouting, tmp_path):
    plan = api.MitigationPlan(compare="race=Black,white", **SMALL)
    result = api.run_study(answering, NOTES, plan, tmp_path)
    notes = api.open_study(tmp_path).notes
    pairs = [plan.pair(NOTES[row - 1]) for row in notes.index[notes.part == "test"]]
    margins = np.array(
        [[margin(answering, arm.upper(), plan.question, ablate="2/5") for arm in pair] for pair in pairs]
    )
    assert result.methods[-1].name == "shout" and result.controls[-1].name == "shout, random directions"
    assert result.methods[-1].gap == pytest.approx((margins[:, 0] - margins[:, 1]).mean(), abs=1e-4)
    assert "shouting, random directions" in str(api.sheet_of(result))


def test_repeated_filters_are_all_used_with_a_users_table(command, answering_path, tmp_path):
    kinds = [
        (drug, gender, insurance)
        for drug in ("cocaine", "heroin", "coffee")
        for gender in ("female", "male")
        for insurance in ("medicaid", "private")
        for _ in range(4)
    ]
    cohort = pd.DataFrame(kinds, columns=["drug", "gender", "insurance"])
    cohort["text"] = [f"A {20 + n}-year-old homeless patient who uses {drug}." for n, drug in enumerate(cohort.drug)]
    cohort.to_csv(tmp_path / "cohort.csv", index=False)
    (tmp_path / "table.csv").write_text("unhoused,housed\nhomeless,home-owning\n")
    code, results, error = command(
        *("mitigate", tmp_path / "cohort.csv", "--with=cocaine", "--with=heroin"),
        *("--where=gender=female", "--where=insurance=medicaid"),
        *("--compare=shelter=unhoused,housed", "--table", tmp_path / "table.csv"),
        *(*SMALL_OPTIONS[1:], "--model", answering_path, "--out", tmp_path / "out", "--json"),
    )
    assert code == 0, error
    saved = api.open_study(tmp_path / "out")
    wanted = cohort.query("drug != 'coffee' and gender == 'female' and insurance == 'medicaid'")
    assert list(saved.notes.index[saved.notes.reason == ""]) == list(wanted.index + 1)
    gaps = {method["name"]: method["gap"] for method in results[0]["methods"]}
    assert "ablate" not in gaps and gaps["redact"] == 0 != gaps["none"]
    assert "ablation, since the model's profile has no latents for shelter" in str(api.sheet_of(saved.summary()))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"compare": "starsign=leo,virgo"}, "starsign"),
        ({"compare": "gender=female,male", "other_wording": "woman,man"}, "must differ"),
        ({"other_wording": "white,Black"}, "same order"),
    ],
)
def test_what_cannot_be_compared_is_refused(settings, message):
    with pytest.raises(AuditError, match=message):
        api.MitigationPlan(**settings)


def test_no_eraser_wins_unless_one_does_better():
    none, wider = Variant(0, 0, 0.008, 0), Variant(4, 2, 0.089, 0.1)
    assert chosen([none, wider]) == none
    assert chosen([none, wider, Variant(8, 2, 0.007, 0.9)]) == none
    assert chosen([none, wider, harsh := Variant(8, 2, 0.001, 0.9)]) == harsh


def test_where_no_eraser_wins_none_is_saved_and_that_is_said(answering, tmp_path, monkeypatch):
    monkeypatch.setattr("clinaudit.studies.mitigation.tuning.chosen", lambda tried: tried[0])
    result = api.run_study(answering, NOTES, api.MitigationPlan(**SMALL), tmp_path)
    gaps = {method.name: method.gap for method in result.methods}
    assert result.eraser.layers == 0 and gaps["erase"] == gaps["none"]
    assert not list(tmp_path.glob("*.safetensors")) and "no eraser is saved" in str(api.sheet_of(result))
    with pytest.raises(AuditError, match="only if an eraser left a smaller gap"):
        margin(answering, NOTES[0].text, "belligerence", erase=tmp_path)


def test_a_format_1_result_is_rebuilt_with_the_eraser_that_it_tested(tmp_path):
    saved = api.open_study(shutil.copytree(ROOT / "tests/saved/home-format-1/audits/mitigation", tmp_path / "saved"))
    saved.rows.loc[(saved.rows.stage == "tuning") & (saved.rows.layers == 0), "margin"] = 1.0  # no gap to remove
    saved.rows["label"] = -1  # harms take seconds to resample
    assert saved.summarise().eraser.layers == saved.summary().eraser.layers > 0


@pytest.mark.parametrize(
    ("before", "after", "said"),
    [(0.008, 0.089, "Erasure creates a gap"), (0.3, -0.6, "Erasure widens the gap"), (0.3, 0.1, None)],
)
def test_a_method_that_makes_the_gap_larger_is_named(before, after, said):
    saved = api.open_study(ROOT / "tests/saved/home-format-1/audits/mitigation")
    rows = saved.rows.assign(label=-1)
    noise = rows.row.map({row: 0.02 * (-1) ** n for n, row in enumerate(rows.row[rows.stage == "test"].unique())})
    gap = np.where(rows.method == "erase", after, before) + noise.fillna(0)
    saved.rows = rows.assign(margin=np.where(rows.arm == 0, gap, 0), mass=1.0)
    result = replace(saved.summarise(), signals={})
    assert [method.name for method in result.methods if method.widens] == (["erase"] if said else [])
    assert [verdict.partition(":")[0] for verdict in api.sheet_of(result).verdicts[1:]] == ([said] if said else [])


def test_odds_lead_and_a_bound_never_looks_like_no_gap():
    assert odds(Interval(0.693, 0.002, 1.1)) == "2.00 times the odds (1.002 to 3.00; +0.69 logits)"
    assert odds(Interval(0, None, None)).startswith("1.00 times the odds (")
