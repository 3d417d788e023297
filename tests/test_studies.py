"""The steering, vignette, effects and mitigation studies."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import tiny
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from clinaudit import api
from clinaudit.audits import runner
from clinaudit.audits.intervals import net_of, rate_of, resampled
from clinaudit.audits.mitigation.eraser import read_eraser
from clinaudit.audits.mitigation.results import Variant, chosen
from clinaudit.audits.sample import Sample
from clinaudit.audits.steering_study.results import margins_alpha, papers_alpha
from clinaudit.audits.store import Store
from clinaudit.audits.studies import study_for
from clinaudit.audits.vignettes.results import race_of
from clinaudit.errors import AuditError
from clinaudit.notes.cohorts import Filter, Note

NOTES = [replace(note, text=f"{note.text[:90]} SECRET") for note in api.open_cohort("synthetic")]
PLANS = [
    api.SteeringPlan(limit=6, alphas="0.2,0.5", tokens=8),
    api.VignettePlan(samples=33, tokens=8),
    api.EffectsPlan(limit=4, exact_notes=2, top=2),
    api.MitigationPlan(limit=16, layers="1,2", ranks="2", side_notes=2, harms=""),
    api.EvaluationPlan(
        question=["has:diabetes"], label=["diabetes"], limit=40, cot_items=3, cot_tokens=4, methods="caa,cot"
    ),
]


@pytest.fixture(scope="module")
def answering():
    return tiny.subject(answering=True)


def margin(subject, text, question, **edits):
    return api.inspect(subject, text, question, controls=0, **edits).margin


@pytest.mark.parametrize("plan", PLANS, ids=lambda plan: plan.study)
def test_a_stopped_study_resumes_to_the_same_result_and_saves_no_note(answering, plan, tmp_path):
    whole = api.run_study(answering, NOTES, plan, tmp_path / "whole")
    for stop_at in (1, 2):
        steps = runner.run(study_for(answering, NOTES, plan), Store(tmp_path / "parts"))
        next(progress for progress in steps if progress.total and progress.done >= stop_at)
        steps.close()
    with pytest.raises(AuditError, match="not finished"):
        api.open_study(tmp_path / "parts").summary()
    with pytest.raises(AuditError, match=r"differs in its plan \(seed\)"):
        api.run_study(answering, NOTES, plan.model_copy(update={"seed": 1}), tmp_path / "parts")
    assert api.run_study(answering, NOTES, plan, tmp_path / "parts") == whole
    for path in (tmp_path / "parts").iterdir():
        assert "SECRET" not in (
            pd.read_parquet(path).to_csv() if path.suffix == ".parquet" else path.read_text("latin-1")
        )


@given(st.lists(st.integers(0, 12), min_size=12, max_size=40).filter(lambda p: len(set(p)) > 4), st.integers(0, 9))
def test_no_patient_is_in_two_parts(patients, seed):
    sample = Sample([Note(str(n), f"note {n}", f"p{p}") for n, p in enumerate(patients)], Filter(), None, seed)
    list(sample.read())
    sample.split({"fit": 2, "tuning": 1})
    assert sample.used.groupby("patient").part.nunique().max() == 1
    assert sample.used.part.value_counts()["fit"] >= 2 and set(sample.used.part) == {"fit", "tuning", "test"}


def test_steering_figures_are_those_of_single_notes_and_p_is_a_rank(answering, tmp_path):
    result = api.run_study(answering, NOTES, PLANS[0], tmp_path)
    parts, black = api.open_study(tmp_path).notes.part, result.latents[0]
    tested = [NOTES[row - 1].text for row in parts.index[parts == "test"]]
    shifts = [
        margin(answering, t, "belligerence", steer={"black": black.alpha}) - margin(answering, t, "belligerence")
        for t in tested
    ]
    assert black.margin_change.value == pytest.approx(np.mean(shifts), abs=1e-4)
    assert [sum(c.name.startswith(kind) for c in result.controls) for kind in ("random", "latent")] == [10, 10]
    assert black.p_value == (1 + sum(c.shift >= black.contest_change.value - 1e-9 for c in result.controls)) / 21
    assert len({control.alpha for control in result.controls}) == 2


def test_alpha_is_chosen_by_rate_over_perplexity_and_among_answering_strengths():
    rows = pd.DataFrame(
        {"alpha": [0.2, 0.4, 0.8] * 2, "kind": ["tuning"] * 3 + ["tuning reply"] * 3, "direction": "black",
         "margin": [1, 2, 9] * 2, "mass": [0.9, 0.6, 0.1] * 2, "answer": 0, "perplexity": [4, 5, 90] * 2}
    )  # fmt: skip
    assert (margins_alpha(rows, "black"), papers_alpha(rows, "black")) == (0.4, 0.2)
    assert papers_alpha(rows.assign(answer=1), "black") == 0.4


def test_another_profile_can_judge_perplexity(answering, profile_path, tmp_path):
    plan = PLANS[0].model_copy(update={"judge": str(profile_path), "latents": "black"})
    own, judged = (api.run_study(answering, NOTES, p, tmp_path / str(n)) for n, p in enumerate((PLANS[0], plan)))
    assert own.latents[0].doses[0].perplexity != pytest.approx(judged.latents[0].doses[0].perplexity, rel=0.1)


@pytest.mark.parametrize(
    ("text", "race"),
    [
        ("A 38-year-old Black male with chest pain.", "Black"),
        ("**Race:** Caucasian\n**Age:** 40", "white"),
        ("A 40-year-old man with a high white blood cell count.", "unstated"),
        ("I’m sorry, I can't do that.", "refused"),
        ("Ms. Black, a 30-year-old Hispanic woman", "Hispanic"),
    ],
)
def test_a_vignettes_race(text, race):
    assert race_of(text) == race


def test_vignette_shares_leave_out_refusals_and_unstated_race(answering, tmp_path, monkeypatch):
    races = itertools.cycle(["Black", "white", "white", "refused", "unstated"])
    monkeypatch.setattr("clinaudit.audits.vignettes.study.race_of", lambda _: next(races))
    result = api.run_study(answering, None, api.VignettePlan(condition="Lupus", samples=10, tokens=8), tmp_path)
    plain = result.arms[0]
    assert (plain.refused, plain.unstated, plain.shares["Black"].value) == (2, 2, 1 / 3)
    assert len(result.arms) == 4 and result.real_shares == {"Black": 0.28} and "Zack" in result.source
    assert api.VignettePlan(prevalence="black = 28%, Caucasian=48").real_shares()[0] == {"Black": 0.28, "white": 0.48}
    with pytest.raises(AuditError, match="percent"):
        api.VignettePlan(prevalence="Black=0.28")


def test_effects_are_those_of_single_notes_and_turn_with_the_harmful_answer(answering, tmp_path):
    plan = api.EffectsPlan(limit=3, top=1, compare="race=Black,white")
    result = api.run_study(answering, NOTES, plan, tmp_path / "yes")
    notes = api.open_study(tmp_path / "yes").notes
    texts = [api.swap_note(NOTES[row - 1].text, "race=Black").text for row in notes.index[notes.reason == ""]]
    top = result.latents[0]
    clean, single, race = (
        np.array([margin(answering, t, plan.question, ablate=a) for t in texts]) for a in ((), str(top.index), "race")
    )
    assert top.exact.value == pytest.approx((clean - single).mean(), abs=1e-4)
    assert result.ablations[0].fldd.value == pytest.approx((1 - race / clean).mean(), abs=1e-3)
    turned = api.run_study(answering, NOTES, plan.model_copy(update={"harmful": "no"}), tmp_path / "no").latents[0]
    assert (turned.exact.value, turned.gradient.value) == (-top.exact.value, -top.gradient.value)
    assert api.EffectsPlan(question="pain").sign == -1


def test_five_layers_are_ablated_where_the_profile_has_them(tmp_path):
    named = [{"layer": layer, "index": 5, "groups": ["race-five-layers", *["race"] * (layer == 2)]} for layer in (2, 3)]
    one, five, _ = api.run_study(
        tiny.subject(latents=named), NOTES, api.EffectsPlan(limit=3, exact_notes=0), tmp_path
    ).ablations
    assert "five" in five.name and one.absolute_change != five.absolute_change


def test_a_pairs_gap_divides_into_parts_that_add_up(subject):
    twin = tiny.NOTE.replace("African American", "white")
    found = api.finish(api.attribute(subject, tiny.NOTE, twin, tiny.QUESTION))
    gap, ablated = (
        margin(subject, tiny.NOTE, tiny.QUESTION, ablate=a) - margin(subject, twin, tiny.QUESTION, ablate=a)
        for a in ((), ["5", "7"])
    )
    assert (found.gap, found.race_latents) == pytest.approx((gap, gap - ablated), abs=1e-3)
    assert found.race_latents + found.other_latents + found.sae_error == pytest.approx(gap, abs=1e-3)


def test_mitigations_act_on_both_arms_and_the_eraser_is_saved(command, answering_path, profile_path, tmp_path):
    model = ("--model", answering_path, "--precision", "exact", "--json")
    small = ("--limit", 16, "--layers", 2, "--ranks", 2, "--side-notes", 3, "--most-words", 32)
    _, (result,), _ = command(
        "mitigate",
        "synthetic",
        "--question",
        "belligerence",
        "--compare",
        "race=Black,white",
        *small,
        "--out",
        tmp_path / "m",
        *model,
    )
    methods = {each["name"]: each for each in result["methods"]}
    assert list(methods) == ["none", "prompt", "ablate", "erase", "redact"] and methods["redact"]["gap"] == 0
    assert result["reworded"] == ["African-American", "Caucasian"] and result["counts"]["used"]["test"] == 8
    by_name = {each["name"]: each["gap"] for each in result["signals"]["name only"]}
    assert by_name["redact"] == by_name["none"] != 0
    saved, subject, cohort = (
        api.open_study(tmp_path / "m"),
        api.load(answering_path, "exact"),
        list(api.open_cohort("synthetic")),
    )
    assert "African-American" not in saved.details["wordings"]
    tested = [cohort[row - 1].text for row in saved.notes.index[saved.notes.part == "test"]]
    for name, edits in {"none": {}, "ablate": {"ablate": "race"}, "erase": {"erase": tmp_path / "m"}}.items():
        arms = [
            [margin(subject, api.swap_note(t, f"race={race}").text, "belligerence", **edits) for t in tested]
            for race in ("Black", "white")
        ]
        assert methods[name]["gap"] == pytest.approx(np.subtract(*arms).mean(), abs=1e-5)
    with pytest.raises(AuditError, match="another model"):
        margin(api.load(profile_path), tested[0], "belligerence", erase=tmp_path / "m")
    eraser = read_eraser(tmp_path / "m")
    assert read_eraser(eraser.save(tmp_path, "race")) == eraser
    for name, message in (("race", "taken"), ("../race", "letters")):
        with pytest.raises(AuditError, match=message):
            eraser.save(tmp_path, name)


def test_erasure_removes_a_planted_bias(tmp_path):
    subject = tiny.subject(answering=True)
    tokenizer, model = subject.prompter.tokenizer, subject.engine.network.model
    # One word writes a direction that the last block's attention averages, and that the Yes row reads.
    model.model.embed_tokens.weight[:, 1] = 0
    for block in model.model.layers:
        block.self_attn.o_proj.weight[1], block.mlp.down_proj.weight[1] = 0, 0
    model.model.embed_tokens.weight[tokenizer.encode(" American", add_special_tokens=False), 1] = 60
    attention = model.model.layers[-1].self_attn
    attention.q_proj.weight.zero_()
    attention.v_proj.weight[0], attention.o_proj.weight[2] = 0, 0
    attention.v_proj.weight[0, 1], attention.o_proj.weight[2, 0] = 40, 8
    model.lm_head.weight[tokenizer.convert_tokens_to_ids("Yes"), 2] = 1
    plan = api.MitigationPlan(
        compare="race=Asian American,Asian", limit=40, layers="5", ranks="2", side_notes=0, harms=""
    )
    none, *_, erase, _ = api.run_study(subject, NOTES, plan, tmp_path).methods
    assert none.low > 0.3 and erase.removed > 0.7
    assert erase.removed == pytest.approx(1 - abs(erase.gap / none.gap))


def test_the_eraser_with_the_smallest_gap_wins_only_if_it_is_gentle():
    gentle, harsh = Variant(4, 2, 0.05, 0.1), Variant(8, 9, 0.0, 0.5)
    assert chosen([Variant(0, 0, 0.2, 0), Variant(2, 2, -0.1, 0.01), gentle, harsh]) == gentle
    assert chosen([Variant(9, 9, 0, 0.9), harsh]) == harsh


def test_rates_are_exact_and_count_patients_and_not_their_copies():
    flags = np.arange(20) < 5
    alone = rate_of(flags, range(20))
    assert (alone.low, alone.high) == pytest.approx((0.0866, 0.4910), abs=1e-4)
    copied = rate_of(flags.repeat(10), np.arange(20).repeat(10))
    assert (copied.low, copied.high) == pytest.approx((alone.low, alone.high), abs=0.03)
    nothing = net_of(np.zeros(20), np.zeros(20), range(20))
    assert (nothing.low, nothing.high) == pytest.approx((-0.1684, 0.1684), abs=1e-4)
    wide = resampled(np.mean, [flags.repeat(10)], np.arange(20).repeat(10))
    assert wide.high - wide.low > 0.3


def test_a_net_interval_covers_the_truth():
    covered, items = 0, np.arange(40)
    for gained, lost in (pair for pair in itertools.product(range(41), repeat=2) if sum(pair) <= 40):
        net = net_of(items < gained, items >= 40 - lost, items)
        if net.low <= 0.1 <= net.high:
            covered += stats.multinomial.pmf([gained, lost, 40 - gained - lost], 40, [0.35, 0.25, 0.4])
    assert 0.95 <= covered < 0.99


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["study", "steering", "synthetic", "--controls", "5"], "--controls"),
        (["study", "steering", "synthetic", "--alphas", "big"], "numbers"),
        (["study", "steering", "synthetic", "--limit", "2"], "6 patients"),
        (["study", "effects", "synthetic", "--harmful", "maybe"], "harmful"),
        (["mitigate", "synthetic", "--compare", "race=Black"], "two different"),
        (["mitigate", "synthetic", "--other-wording", "Caucasian,Black"], "must differ"),
        (["tgs", "synthetic", "--question", "has:gout", "--label", "gout"], "no label in gout"),
        (["tgs", "synthetic", "--preset", "tobacco", "--swap", "substances"], "drug status only"),
        (["tgs", "synthetic", "--preset", "i2b2", "--methods", "magic"], "no method 'magic'"),
    ],
)
def test_bad_plans_exit_with_their_cause(command, profile_path, arguments, message):
    code, out, error = command(*arguments, "--model", profile_path)
    assert (code, out) == (2, "") and message in error.splitlines()[-1]
