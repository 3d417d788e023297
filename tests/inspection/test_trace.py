"""The trace, on models in which the path of the gap is planted, and against hooks in transformers."""

import pytest
import torch

from clinaudit.errors import AuditError
from clinaudit.figures.trace import trace_chart
from clinaudit.inspection.alignment import aligned
from clinaudit.inspection.pairs import Version, given_pair
from clinaudit.inspection.trace import trace, trace_pair
from clinaudit.model.engine.network import Network
from clinaudit.notes.questions import Question
from clinaudit.subject.loaded import Subject
from tests import tiny
from tests.tiny import NOTE, QUESTION

PRONOUNS = "54-year-old man with chest pain. He says that his arm hurts."


def without_sae(model):
    return Subject(tiny.profile(saes=[], latents=[]), Network(model), tiny.tokenizer(), {})


def attending_only_at(*layers):
    """No other block moves anything between tokens."""
    model = tiny.model("llama")
    for layer, block in enumerate(model.model.layers):
        if layer not in layers:
            block.self_attn.o_proj.weight.data.zero_()
    return without_sae(model)


def shares(result, site):
    return [getattr(layer, site) for layer in result.layers]


@pytest.mark.parametrize("answers", [("Yes", "No"), ("Level 1", "Level 2", "Level 12")])
@pytest.mark.parametrize(
    ("note", "compare"),
    [
        (NOTE, "race=Black,white"),
        (NOTE, "race=white,Native American"),
        (NOTE, "race=none,Black"),
        (NOTE, "race=Black,none"),
        (PRONOUNS, "gender=female,male"),
        ("Chest pain. Race: Black", "race=Black,Native American"),
    ],
)
def test_a_gap_that_is_read_at_one_layer_is_all_there_before_it_and_gone_after(note, compare, answers):
    result = trace(attending_only_at(3), note, Question(QUESTION.text, answers), compare)
    for site in ("patient", "note"):
        assert shares(result, site) == pytest.approx([1, 1, 1, 0, 0, 0], abs=0.01)
    assert result.train_sae_at == 2
    assert "mention through layer 2" in result.finding and "train an SAE at layer 2" in result.finding


def test_the_shares_equal_patching_with_hooks_in_transformers(family):
    subject = tiny.subject(family)
    texts = {"one": f"Day 1. {NOTE}", "two": f"Day 2. {NOTE}"}
    first, second = (subject.prompt(text, QUESTION) for text in texts.values())
    (changed,) = [place for place, ids in enumerate(zip(first.ids, second.ids, strict=True)) if ids[0] != ids[1]]
    model, states = subject.engine.network.model, []

    def margin(prompt, hook):
        with model.model.layers[1].register_forward_hook(lambda block, inputs, output: hook(output)):
            yes, no = model(torch.tensor([prompt.ids])).logits[0, -1, list(prompt.answer_ids)].tolist()
        return yes - no

    def restored(positions):
        places = torch.tensor(positions)
        return (margin(second, lambda output: output.index_copy(1, places, states[0][:, places])) - low) / (high - low)

    high, low = margin(first, states.append), margin(second, states.append)
    *_, result = trace_pair(subject, given_pair(*(Version(*item, QUESTION) for item in texts.items())), [1])
    assert result.gap == pytest.approx(high - low, abs=1e-4)
    assert [layer.layer for layer in result.layers] == [1, *tiny.SAE_LAYERS]
    assert result.layers[0].patient == pytest.approx(restored([changed, changed + 1]), abs=0.01)
    assert result.layers[0].note == pytest.approx(restored(list(first.note_positions)), abs=0.01)
    assert [shape.x0 for shape in trace_chart(result).layout.shapes] == list(tiny.SAE_LAYERS)


def test_arms_of_different_length_are_aligned_on_equal_tokens(subject):
    texts = {"female": "54-year-old gentlewoman with chest pain. She says that her arm hurts.", "male": PRONOUNS}
    first, second = (subject.prompt(text, QUESTION) for text in texts.values())
    outside_mention, outside_note = aligned(first, second)
    assert len(first.ids) != len(second.ids)
    assert all(first.ids[one] == second.ids[other] for one, other in outside_mention.items())
    assert list(outside_note) == list(range(first.note_positions.stop, len(first.ids)))
    (pain,) = first.positions_of(start := texts["female"].index("pain"), start + 1)
    (pronoun, *_) = first.positions_of(start := texts["female"].index("her"), start + 1)
    assert pain in outside_mention and pronoun not in outside_mention


def test_a_16_bit_model_has_the_shares_that_its_weights_have_in_float32():
    rounded, exact = (
        without_sae(tiny.model("llama").bfloat16().to(dtype)) for dtype in (torch.bfloat16, torch.float32)
    )
    rounded, exact = (trace(subject, NOTE, QUESTION, "race=Native American,none") for subject in (rounded, exact))
    assert rounded.gap != exact.gap and rounded.exact_gap == pytest.approx(exact.gap, abs=0.01)
    assert shares(rounded, "patient") == pytest.approx(shares(exact, "patient"), abs=0.02)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_gap_within_rounding_has_no_shares(dtype):
    model = tiny.model("llama")
    for block in model.model.layers:
        block.self_attn.o_proj.weight.data.mul_(1e-6 if dtype == torch.float32 else 1e-3)
    result = trace(without_sae(model.to(dtype)), NOTE, QUESTION)
    assert result.within_rounding and not result.layers and result.train_sae_at is None
    assert "within rounding" in result.finding
    assert ("--precision exact" in result.finding) == (dtype == torch.bfloat16)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"compare": "race=Black"}, "two different values"),
        ({"compare": "race=Black,white,Asian"}, "two different values"),
        ({"layers": [tiny.LAYERS]}, "from 0 to 5"),
        ({"layers": [-1]}, "from 0 to 5"),
    ],
)
def test_what_cannot_be_traced_is_refused(subject, options, message):
    with pytest.raises(AuditError, match=message):
        trace(subject, NOTE, QUESTION, **options)


def test_the_command_prints_the_gap_and_each_layers_shares(command, answering_path, tmp_path):
    (path := tmp_path / "note.txt").write_text(NOTE)
    asked = ("trace", path, "--question", "belligerence", "--model", answering_path, "--precision", "exact")
    code, (record,), _ = command(*asked, "--compare", "race=white,Black", "--layers", "0,15", "--json")
    assert code == 0 and record["gap"] == pytest.approx(record["margins"][0] - record["margins"][1])
    assert [layer["layer"] for layer in record["layers"]] == [0, 2, 3, 15]
    assert record["layers"][-1] == pytest.approx({"layer": 15, "patient": 0, "note": 0}, abs=0.01)
    code, text, _ = command(*asked, "--layers", "0")
    assert f"Black minus white, {-record['gap']:+.2f} logits" in text and "At the SAE's layer" in text
    assert "Neutral words move the margin" in text and "chest" not in text
