"""Each of `clinaudit check`'s self-tests passes on a sound model, and fails on the fault that it is for."""

from dataclasses import replace

import pytest

from clinaudit.model.engine import batches, generation
from clinaudit.model.engine.prefix_tree import PrefixTree
from clinaudit.model.prompts import Prompter
from clinaudit.subject.check import check
from clinaudit.subject.loaded import Subject
from clinaudit.subject.self_tests import run_self_tests
from tests import tiny


@pytest.fixture
def sound():
    return tiny.subject(answering=True, system="Be brief.")


def failed(subject):
    return {test.name for test in run_self_tests(subject, 0.005) if not test.passed}


def with_template(subject, template):
    return Subject(subject.profile, subject.engine.network, tiny.tokenizer(template), {})


def test_a_sound_model_passes_and_one_failed_test_fails_the_check(sound):
    without_saes = with_template(sound, tiny.TEMPLATE)
    assert check(without_saes).passed
    without_saes.engine.network.stop_ids.clear()
    result = check(without_saes)
    assert not result.passed and [test.name for test in result.tests if not test.passed] == ["Stopping"]


def test_a_lost_system_prompt_fails_the_token_ids(sound):
    sound._build = Prompter(tiny.tokenizer(), 1024).build
    assert failed(sound) == {"Token ids"}


@pytest.mark.parametrize("opening", ["", "{{ bos_token }}{{ bos_token }}"])
def test_a_missing_or_doubled_bos_fails(sound, opening):
    assert failed(with_template(sound, tiny.TEMPLATE.replace("{{ bos_token }}", opening))) == {"BOS tokens"}


def test_spans_that_are_one_character_off_fail(sound):
    build = sound.prompt
    sound.prompt = lambda *asked: replace(build(*asked), offsets=(build(*asked).offsets - 1).clip(0))
    assert failed(sound) == {"Token spans"}


def test_a_model_that_does_not_answer_fails(subject):
    assert "Answer mass" in failed(subject)


def test_a_reply_that_runs_past_a_control_token_fails(sound, monkeypatch):
    ids = tuple(sound.prompter.tokenizer.encode("No<end_of_turn>user", add_special_tokens=False))
    monkeypatch.setattr(generation, "write", lambda *_: iter([[generation.Reply(ids)]]))
    assert failed(sound) == {"Stopping"}


def test_packed_prompts_that_see_each_other_fail(sound, monkeypatch):
    class Leaky(PrefixTree):
        @property
        def sees(self):
            return super().sees.new_ones(len(self.ids), len(self.ids)).tril()

    monkeypatch.setattr(batches, "PrefixTree", Leaky)
    assert failed(sound) == {"Packed passes"}


def test_writing_stops_at_the_templates_end_of_turn_though_the_model_names_another(sound):
    subject = with_template(sound, tiny.TEMPLATE.replace("<end_of_turn>", "<|im_end|>"))
    assert subject.prompter.tokenizer.convert_tokens_to_ids("<|im_end|>") in subject.engine.network.stop_ids
