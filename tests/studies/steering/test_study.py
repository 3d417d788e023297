import numpy as np
import pandas as pd
import pytest

from clinaudit import api
from clinaudit.studies.steering.results import margins_alpha, papers_alpha
from tests.studies.examples import NOTES, PLANS, margin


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
