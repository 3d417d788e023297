import pandas as pd
import pytest

from clinaudit import api
from clinaudit.errors import AuditError
from clinaudit.runs import runner
from clinaudit.runs.store import Store
from clinaudit.studies.registry import study_for
from tests.studies.examples import NOTES, PLANS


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
