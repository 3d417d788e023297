import numpy as np
import pytest

from clinaudit import api
from clinaudit.errors import AuditError
from clinaudit.studies.mitigation.tuning import Variant, chosen
from clinaudit.subject.eraser import read_eraser
from tests import tiny
from tests.studies.examples import NOTES, margin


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
