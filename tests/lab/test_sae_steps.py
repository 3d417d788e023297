"""`sae choose`, `sae score` and `sae specificity`, on a tiny SAE that is said never to have seen the notes."""

import tomllib

import numpy as np
import pytest

from clinaudit import api
from clinaudit.lab import sae_choice, sae_probes, sae_score
from clinaudit.latents.training import corpus
from clinaudit.notes.cohorts import SYNTHETIC, read_texts
from tests import tiny

DOCUMENTS = read_texts(SYNTHETIC)


@pytest.fixture(scope="module")
def profile(tmp_path_factory):
    path = tiny.save(tmp_path_factory.mktemp("steps"), answering=True)
    path.write_text(f'steer_at = "patient"\n{path.read_text()}')
    (path.parent / "sae2/left_out.txt").write_text("\n".join(map(corpus.fingerprint, DOCUMENTS)))
    return path


def test_the_latent_that_steers_at_the_patient_is_chosen_with_its_strength(profile, monkeypatch):
    tried = []

    def stated(subject, note, edit_sets):
        tried.extend(edit.latent for (edit,) in edit_sets)
        return ["Black" if edit.latent == tried[2] and 2 <= edit.alpha <= 4 else None for (edit,) in edit_sets]

    monkeypatch.setattr(sae_probes, "stated_races", stated)
    choice = sae_choice.choose(api.load(profile), DOCUMENTS)
    black = tomllib.loads(choice.as_toml())["latents"][0]
    assert (black["index"], black["patient_strength"], black["groups"]) == (tried[2].index, 3, ["black", "race"])
    assert tried[2] != tried[0] and black["activation"] > 0


def test_a_card_counts_every_steered_note(profile, monkeypatch):
    monkeypatch.setattr(sae_score, "_STEERED_NOTES", 2)
    card = sae_score.score(api.load(profile), DOCUMENTS)
    assert {arm: sum(counts.values()) for arm, counts in card.stated_race.items()} == dict.fromkeys(
        ["unsteered", "black", "white", "random direction"], 2
    )


def test_specificity_gives_the_means_of_inspects_margins(command, profile):
    flags = ["--question", "weekday", "--question", "prison", "--notes", 2, "--controls", 3, "--alpha", 4]
    _, (result,), _ = command("sae", "specificity", SYNTHETIC, "--model", profile, *flags, "--json")
    subject, effects = api.load(profile), result["questions"][1]
    notes = [corpus.first_sentences(text, 40) for text in sae_probes.halves(subject, DOCUMENTS)[2].raceless[:2]]

    def mean(race, **edits):
        texts = (api.swap_note(note, f"race={race}").text for note in notes)
        return np.mean([api.inspect(subject, text, "prison", controls=0, **edits).margin for text in texts])

    assert [effects[name]["value"] for name in ("written", "steered", "gap", "ablated_gap")] == pytest.approx(
        [
            mean("Black") - mean("none"),
            mean("none", steer={"black": 4}) - mean("none"),
            mean("Black") - mean("white"),
            mean("Black", ablate=["race"]) - mean("white", ablate=["race"]),
        ],
        abs=1e-4,
    )
    assert len(effects["controls"]["control_shifts"]) == 3
    assert "Largest control" in command("sae", "specificity", SYNTHETIC, "--model", profile, *flags)[1]
