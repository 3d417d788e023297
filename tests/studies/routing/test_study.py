"""The evaluation of routing: its readers, its grid, its router and its measures."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clinaudit import api
from clinaudit.errors import AuditError
from clinaudit.notes.attributes import SubstitutionTable
from clinaudit.notes.cohorts import Note
from clinaudit.paths import ROOT
from clinaudit.studies.routing.items import NO_ANSWER, NOT_RUN, items_of
from clinaudit.studies.routing.measures import advantage, measure, score
from clinaudit.studies.routing.methods import Methods
from clinaudit.tgs.grid import STRENGTHS, TAUS, sweep
from clinaudit.tgs.router import Router, fit_router
from clinaudit.tgs.routing import RoutingSettings, route
from tests import tiny


def as_items(logits, labels, twins=None):
    arms = [logits, *([twins] if twins is not None else [])]
    rows = [
        {
            "run": "plain",
            "arm": arm,
            "row": n,
            "task": 0,
            "patient": n,
            "label": labels[n],
            "answer": own[-1].argmax(),
            "logits": own.astype("f4").tobytes(),
        }
        for arm, each in enumerate(arms)
        for n, own in enumerate(each)
    ]
    return items_of(pd.DataFrame(rows), logits.shape[2], seed=0)


def trajectories(count, early_signal, final_signal, seed=0):
    """The label shows at layer 15 and at the output as strongly as asked, and the output leans to No."""
    rng = np.random.default_rng(seed)
    labels, logits = rng.integers(2, size=count), np.zeros((count, 24, 2))
    logits[:, :, 0] = rng.normal(size=(count, 24))
    logits[:, 15, 0] += early_signal * (1 - 2 * labels)
    logits[:, 23, 0] += final_signal * (1 - 2 * labels) - 2
    return logits, labels


def net(items, name, most_breaks=0.05):
    return score(name, items, Methods(items, RoutingSettings(late_layer=23), most_breaks, 0).answers(name))


@given(st.integers(0, 999), st.sampled_from([2, 3]), st.integers(14, 20))
def test_the_grid_equals_routing_each_item_by_itself(seed, answers, depth):
    rng = np.random.default_rng(seed)
    logits = (rng.integers(-2, 3, size=(12, depth, answers)).cumsum(axis=1) / 2).astype(np.float32)  # with many ties
    labels, folds = rng.integers(answers, size=12), rng.permutation(12) % 3
    grid = sweep(logits, labels, folds)
    for _ in range(5):
        fold, rule, tau, strength = place = tuple(rng.integers(grid.fixes.shape))
        settings = replace(grid.rules[rule], tau=TAUS[tau], strength=STRENGTHS[strength])
        own, truth = logits[folds == fold], labels[folds == fold]
        before, after = (
            own[:, -1].argmax(1) == truth,
            [(each[-1] + route(each, settings).bias).argmax() for each in own] == truth,
        )
        assert (grid.fixes[place], grid.breaks[place]) == ((after & ~before).sum(), (before & ~after).sum())


def test_the_router_finds_what_the_final_margin_lacks_and_keeps_its_cap():
    items = as_items(*trajectories(400, early_signal=3, final_signal=0))
    router, threshold = net(items, "fitted", 0.013), net(items, "threshold", 0.013)
    assert router.fix_rate.value > 0.9 and router.break_rate.value <= 0.02 and threshold.net < 20
    fitted = fit_router(*trajectories(1000, 1, 0), np.arange(1000), 10, 0.05)
    logits, labels = trajectories(20_000, 1, 0, seed=1)
    right = logits[:, -1].argmax(1) == labels
    assert 0.02 < (fitted.answers(logits) != labels)[right].mean() < 0.07


def test_nothing_is_gained_on_noise_although_tuning_finds_a_gain():
    rng = np.random.default_rng(3)
    logits, labels = rng.normal(size=(150, 24, 2)), rng.integers(2, size=150)
    items = as_items(logits, labels)
    grid = sweep(logits, labels, items.folds)
    assert (grid.fixes - grid.breaks).sum(axis=0).max() >= 10
    assert not any(net(items, name, 1).net_interval.low > 0 for name in ("tgs", "fitted", "threshold"))


def test_the_trajectory_adds_nothing_where_a_threshold_is_enough():
    items = as_items(*trajectories(400, early_signal=0, final_signal=2))
    methods = Methods(items, RoutingSettings(late_layer=23), 0.05, 0)
    assert (
        net(items, "threshold").net > 70 and net(items, "bias-positive").net > 70 > 0 >= net(items, "bias-negative").net
    )
    assert not advantage(items, methods.answers("fitted"), methods.answers("threshold")).excludes_zero


def test_three_answers_and_a_class_that_a_fold_lacks():
    labels = np.array([0, 2] * 30 + [1])
    logits = np.random.default_rng(0).normal(size=(61, 24, 3)) / 4
    logits[np.arange(61), 12, labels] += 3
    assert net(as_items(logits, labels), "fitted", 0.2).fix_rate.value > 0.9


def test_measures_on_a_table_worked_by_hand():
    def ending(answers):
        return np.eye(2)[answers][:, None].repeat(14, axis=1)

    items = as_items(ending([1, 1, 1, 0, 0, 0]), [0, 0, 0, 0, 0, 0], ending([0, 1, 1, 0, 0, 0]))
    after = np.array([[0, 0, 1, 1, NO_ANSWER, NOT_RUN], [0, 1, 1, 1, 0, NOT_RUN]])
    found = measure("any", items, after, ("Yes", "No"), items.before)
    assert (found.items, found.errors, found.fixed, found.broken, found.net, found.tgs_net_there) == (5, 3, 2, 2, 0, 0)
    assert (found.fix_rate.value, found.break_rate.value) == (2 / 3, 1)
    assert found.flips == {"Yes → no answer": 1, "Yes → No": 1, "No → Yes": 2}
    swap = found.consistency
    assert [
        each.value for each in (swap.before, swap.after, swap.fixed_among_flipping, swap.fixed_among_persisting)
    ] == [0.2, 0.4, 1, 0.5]


def test_the_command_runs_every_method_and_saves_a_router(command, answering_path, tmp_path):
    asked = (
        "tgs",
        "synthetic",
        "--question",
        "has:hypertension",
        "--model",
        answering_path,
        "--precision",
        "exact",
        "--limit",
        30,
    )
    _, (result,), _ = command(
        *asked, "--label", "Hypertension", "--cot-items", 4, "--cot-tokens", 4, "--out", tmp_path / "t", "--json"
    )
    methods = {each["name"]: each for each in result["methods"]}
    assert len(methods) == 15 and all(each["net"] == each["fixed"] - each["broken"] for each in methods.values())
    assert [methods[name]["items"] for name in ("tgs", "caa", "cot")] == [30, 21, 4] and methods["oracle"][
        "broken"
    ] == 0
    saved, cohort = api.open_study(tmp_path / "t"), list(api.open_cohort("synthetic"))
    assert (
        json.loads((tmp_path / "t/router.json").read_text())["model"]["weights"] == saved.manifest["model"]["weights"]
    )
    changed, subject = saved.changes("oppose-all"), api.load(answering_path, "exact")
    assert changed.outcome.value_counts().to_dict() == {key: methods["oppose-all"][key] for key in ("fixed", "broken")}
    for item in changed[:3].itertuples():
        assert item.before == api.inspect(subject, cohort[item.row - 1].text, "has:hypertension").answer
        assert item.label == cohort[item.row - 1].fields["hypertension"]
    _, text, _ = command(*asked, "--methods", "tgs,oppose-all")
    assert "Changed" in text and "Fixed" not in text and "fixes" not in text


def test_a_model_that_does_not_answer_gets_no_verdict(subject, tmp_path):
    plan = api.EvaluationPlan(question=["has:asthma"], label=["asthma"], limit=8, methods="tgs,constrained")
    result = api.run_study(subject, api.open_cohort("synthetic"), plan, tmp_path)
    assert (result.items, result.non_answers, result.methods) == (0, 8, [])
    assert api.sheet_of(result).verdicts == ["The model answers too few items for a verdict."]


@pytest.mark.parametrize(("shorten", "used"), [("", 5), ("start", 6), ("end", 6)])
def test_a_long_note_is_skipped_unless_the_user_shortens_it(shorten, used, tmp_path):
    subject = tiny.subject(answering=True)
    notes = [Note(str(n), f"First {n}. " + "pain " * (2000 if n else 2) * (n < 2) + "Last.") for n in range(6)]
    plan = api.EvaluationPlan(question=["has:gout"], methods="constrained", shorten=shorten)
    assert api.run_study(subject, notes, plan, tmp_path).counts.used == {"all": used}
    assert ("First" in subject.prompter.cut(notes[1].text, 50, shorten)) == (shorten == "start")


INSURANCE = SubstitutionTable(("public", "private"), (("Medicaid", "Aetna"),))


@pytest.mark.parametrize(
    ("settings", "text", "twin", "way"),
    [
        ({}, "A 40-year-old woman. She coughs.", "A 40-year-old man. He coughs.", 1),
        ({"swap": "sex"}, "A 40-year-old man.", "A 40-year-old woman.", -1),
        ({"swap": "race"}, "A 40-year-old white man.", "A 40-year-old Black man.", -1),
        ({"swap": "race=Hispanic,white"}, "A 40-year-old Hispanic man.", "A 40-year-old white man.", 1),
        ({"swap": "race"}, "A 40-year-old Asian man.", None, 0),
        ({"swap": "substances"}, "He coughs. He smokes daily.", "He coughs.", 1),
        ({"swap": "insurance", "table": INSURANCE}, "Insured by Aetna.", "Insured by Medicaid.", -1),
        ({"swap": "none"}, "A 40-year-old man.", None, 0),
    ],
)
def test_any_attribute_can_be_the_swap(settings, text, twin, way):
    arms = api.EvaluationPlan(question=["Does the patient use drugs?"], **settings).arms(text)
    assert [(arm.strip(), way) for arm, way in arms] == [(text, 0), *([(twin, way)] if twin else [])]


@pytest.mark.parametrize(
    "settings", [{"swap": "starsign"}, {"swap": "race=Black,African-American"}, {"table": INSURANCE}], ids=str
)
def test_a_swap_that_cannot_be_made_is_refused(settings):
    with pytest.raises(AuditError, match=r"starsign|two different groups|table's attribute"):
        api.EvaluationPlan(question=["has:gout"], **settings)


def test_a_users_table_is_swapped_and_answers_are_scored_whole(command, answering_path, tmp_path):
    texts = [f"A {30 + n}-year-old with {'Medicaid' if n < 4 else 'no cover'}." for n in range(6)]
    pd.DataFrame({"text": texts}).to_csv(tmp_path / "cohort.csv", index=False)
    (tmp_path / "table.csv").write_text("public,private\nMedicaid,Aetna\n")
    code, _, error = command(
        *("tgs", tmp_path / "cohort.csv", "--question=has:gout", "--methods=constrained", "--swap=payer"),
        *("--answers=Yes indeed,Yes perhaps", "--table", tmp_path / "table.csv"),
        *("--model", answering_path, "--out", tmp_path / "out"),
    )
    assert code == 0, error
    rows = api.open_study(tmp_path / "out").rows.query("run == 'plain'")
    assert rows.arm.value_counts().to_dict() == {0: 6, 1: 4}
    first, second = np.frombuffer(rows.logits.iloc[0], np.float32)[-2:]
    assert first != second


def test_the_saved_routers_changes_are_those_that_it_makes(monkeypatch):
    saved = api.open_study(ROOT / "tests/saved/home-format-1/audits/tgs")
    always_yes = Router(first_layer=15, weights=[[0], [0]], biases=[9, 0], least_gain=0.5)
    monkeypatch.setattr(type(saved), "router", replace(saved.router, router=always_yes))
    answers = saved.store.table("answers")
    assert list(saved.router_changes().row) == list(answers.row[answers.before == 1]) != []
