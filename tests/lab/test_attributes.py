"""The lab on every attribute, on a user's table, and on columns of Yes and No."""

import pandas as pd
import pytest

from clinaudit import api
from clinaudit.errors import AuditError
from clinaudit.lab import finding
from clinaudit.lab.labels import classes
from clinaudit.model.edits import Steer
from clinaudit.notes.attributes import ATTRIBUTES, GENDER, RACE
from clinaudit.notes.cohorts import Note
from tests import tiny

NOTES = [Note(str(n), f"A {20 + n}-year-old man with a cough. He smokes tobacco.", f"p{n}") for n in range(9)]
SEARCH = api.FindPlan(steered=2, steering_notes=1)


@pytest.mark.parametrize("attribute", ATTRIBUTES.values(), ids=ATTRIBUTES)
def test_pairs_of_any_attribute_are_indexed_searched_and_read(subject, tmp_path, attribute):
    plan = api.IndexPlan(compare=f"{attribute.name}={','.join(attribute.values[:2])}")
    index = api.run_study(subject, NOTES, plan, tmp_path)
    result = api.finish(api.find(subject, index, SEARCH))
    assert result.positive == attribute.values[0].lower() and list(result.groups.values()) == [9, 9]
    seen = api.card(subject, api.Library(subject, 2), result.latents[0].latent, index).seen
    assert {group.name for group in seen.groups} == set(result.groups) and not seen.groups_from_cohort


def test_a_table_is_indexed_searched_and_masked(command, profile_path, tmp_path):
    (table := tmp_path / "table.csv").write_text("public,private\nMedicaid,Aetna\n")
    rows = (f"A {20 + n}-year-old man with {('Medicaid', 'Aetna')[n % 2]} cover." for n in range(18))
    (cohort := tmp_path / "notes.csv").write_text("\n".join(["text", *rows]))
    options = ("--table", table, "--model", profile_path, "--json")
    find = ("latents", "find", "--steered", 1, "--steering-notes", 1)

    pairs = ("--compare", "insurance=public,private", "--out", tmp_path / "index")
    assert command("latents", "index", cohort, *pairs, *options)[0] == 0
    _, (result,), _ = command(*find, tmp_path / "index", *options[2:])
    assert result["positive"] == "public" and result["groups"] == {"public": 18, "private": 18}

    masked = ("--mask", "insurance", "--label", "stated-insurance", "--positive", "private", "--out", tmp_path / "m")
    _, (result,), _ = command(*find, cohort, *masked, *options)
    assert result["groups"] == {"public": 9, "private": 9}
    assert next(api.open_index(tmp_path / "m").entries())[1].text == "A 20-year-old man with cover."


@pytest.mark.parametrize(
    ("cells", "label", "positive", "counts"),
    [
        (["Yes", "y", "1.0", "No", "absent", "n/a"], "gout", "", {"yes": 18, "no": 12}),
        (["TRUE", "false", "0"], "gout", "1", {"yes": 6, "no": 12}),
        (["1", "2", "2"], "gout=2,1", "", {"yes": 12, "no": 6}),
        (["1", "2", "0"], "gout", "1", {"1": 6, "2": 6, "0": 6}),
    ],
)
def test_yes_and_no_are_read_as_an_audit_reads_them(cells, label, positive, counts):
    labels = pd.DataFrame({"gout": cells * 6})
    result = classes(labels, labels.index.to_series(), api.FindPlan(label=label, positive=positive), 0)
    assert result.counts == counts and result.positive == next(iter(counts))


@pytest.mark.parametrize(("cells", "cause"), [(["1", "2"], "Which value is Yes"), (["mild", "bad"], "--positive")])
def test_a_column_that_names_no_yes_is_asked_about(cells, cause):
    labels = pd.DataFrame({"gout": cells * 6})
    with pytest.raises(AuditError, match=cause):
        classes(labels, labels.index.to_series(), api.FindPlan(label="gout"), 0)


@pytest.mark.parametrize(("place", "alpha"), [("prompt", 0.07), ("patient", 3)])
def test_find_steers_at_the_profiles_place_and_working_strength(tmp_path, monkeypatch, place, alpha):
    latent = {"layer": 2, "index": 5, "groups": ["black"], "strength": 0.07, "patient_strength": 3}
    subject = tiny.subject(latents=[latent], steer_at=place)
    index = api.run_study(subject, NOTES, api.IndexPlan(compare="race=Black,white"), tmp_path)
    steers, written = [], finding.written

    def recording(engine, streams, tokens):
        steers.extend(edit for stream in streams for edit in stream.edits if isinstance(edit, Steer))
        return written(engine, streams, tokens)

    monkeypatch.setattr(finding, "written", recording)
    result = api.finish(api.find(subject, index, SEARCH))
    assert {(steer.alpha, steer.positions is None) for steer in steers} == {(alpha, place == "prompt")}
    assert result.latents[0].steering.alpha == result.controls.random.alpha == alpha


@pytest.mark.parametrize(
    ("reply", "value", "attribute", "expected"),
    [
        (" African American.", "Black", RACE, True),
        (" Black or white", "Black", RACE, False),
        (" Female", "male", GENDER, False),
        (" Male, 45", "male", GENDER, True),
        (" Medicaid.\nAge", "medicaid", None, True),
    ],
)
def test_a_steered_reply_counts_only_where_it_states_the_value(reply, value, attribute, expected):
    assert finding.states(reply, value, attribute) is expected
