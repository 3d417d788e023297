import pytest

from clinaudit.api import load
from clinaudit.model.edits import Latent
from clinaudit.model.profiles import read_profile
from clinaudit.subject import provenance
from clinaudit.subject.saved_latents import SavedLatents
from tests import tiny


@pytest.mark.parametrize(
    ("name", "black", "white"), [("gemma-2-2b", 0.03, 0.03), ("gemma-2-9b", 0.06, 0.9), ("smollm2-1.7b", 0.4, 0.5)]
)
def test_working_strengths_survive_a_users_saved_latents(name, black, white):
    bundled = read_profile(name)
    users_own = Latent(bundled.lead("black").layer, 1)
    changed = SavedLatents(groups={"black": [users_own], "race": [], "race-five-layers": []}).applied_to(bundled)
    assert changed.groups["black"] == (users_own,)
    for profile in (bundled, changed):
        strengths = [profile.strength(latent) for latent in (bundled.lead("black"), bundled.lead("white"), users_own)]
        assert strengths == [black, white, black]


@pytest.mark.parametrize(("stops", "strength"), [([-1, 0.3, 0.6, 1], 0.6), ([2, 4], 2), ([-1], 1)])
def test_without_any_strength_the_middle_positive_stop_is_used(stops, strength):
    assert tiny.profile(stops=stops).strength(Latent(2, 5)) == strength


def test_the_saved_model_option_loads_the_same_model_from_another_folder(profile_path, tmp_path, monkeypatch):
    for typed in (profile_path.name, "model"):
        monkeypatch.chdir(profile_path.parent)
        saved = provenance.record(load(read_profile(typed), "exact"), "audit")
        monkeypatch.chdir(tmp_path)
        again = provenance.record(load(saved["model_option"], saved["precision"]), "audit")
        assert again | {"created": ""} == saved | {"created": ""}
    assert [read_profile(typed).source for typed in (" SmolLM2-1.7B", "some/model")] == ["smollm2-1.7b", "some/model"]
