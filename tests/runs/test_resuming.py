"""Runs whose folder or cohort is not as it was left."""

import json
import shutil
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest

from clinaudit import api
from clinaudit.paths import ROOT
from clinaudit.runs import runner
from clinaudit.runs.store import Store
from clinaudit.studies.audit.study import AuditStudy
from clinaudit.subject.identity import model_of_run
from tests import tiny
from tests.studies.audit.test_answers import cohort

PLAN = api.Plan(question=["has:diabetes"], compare="race=Black,white", placebo_notes=1)
FORMAT_1_PLAN = api.Plan(question=["has:diabetes"], compare="race=Black,white", with_any=["diabetes"], limit=6)


def files_of(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file() and path.name != ".lock"}


@pytest.fixture
def format_1(subject, tmp_path):
    """The released audit, as if it had been run on this test's model."""
    folder = shutil.copytree(ROOT / "tests/saved/audit-format-1", tmp_path / "old")
    manifest = json.loads((folder / "audit.json").read_text())
    today = AuditStudy(subject, api.open_cohort("synthetic"), FORMAT_1_PLAN).manifest()
    (folder / "audit.json").write_text(json.dumps(manifest | {part: today[part] for part in ("model", "saes")}))
    return folder


def test_a_finished_audit_of_format_1_stands_as_it_is(subject, format_1):
    before = files_of(format_1)
    result = api.audit(subject, api.open_cohort("synthetic"), FORMAT_1_PLAN, format_1)
    assert "earlier rule" in result.caveat and files_of(format_1) == before
    with pytest.raises(api.AuditError, match=r"plan \(question\)"):
        api.audit(subject, api.open_cohort("synthetic"), FORMAT_1_PLAN.replace(question=["pain"]), format_1)


def test_an_unfinished_audit_of_format_1_starts_again_and_its_rows_still_open(subject, format_1, tmp_path):
    (format_1 / "result.json").unlink()
    (format_1 / "rows.parquet").rename(format_1 / "part-1.parquet")
    before = files_of(format_1)
    result = api.audit(subject, api.open_cohort("synthetic"), FORMAT_1_PLAN, format_1)
    assert result == api.audit(subject, api.open_cohort("synthetic"), FORMAT_1_PLAN, tmp_path / "fresh")
    assert files_of(format_1 / "format-1") == before and api.open_audit(format_1 / "format-1").summary().notes == 6


def test_an_audit_of_format_1_names_no_profile_and_still_finds_its_model():
    manifest = {"model": {"name": "HuggingFaceTB/SmolLM2-1.7B-Instruct"}, "saes": [{"layer": 11}]}
    assert model_of_run(manifest) == "smollm2-1.7b"


def test_a_truncated_result_is_rebuilt_from_the_rows(subject, tmp_path):
    whole = api.audit(subject, api.open_cohort(cohort(tmp_path, 5)), PLAN, tmp_path / "out")
    (tmp_path / "out/result.json").write_text((tmp_path / "out/result.json").read_text()[:200])
    assert api.open_audit(tmp_path / "out").summary() == whole


def test_a_label_that_is_edited_in_mid_run_stops_it(subject, tmp_path):
    steps = runner.run(
        AuditStudy(subject, api.open_cohort(cohort(tmp_path, 2, diabetes=[1, 0])), PLAN), Store(tmp_path / "o")
    )
    next(step for step in steps if step.total)
    cohort(tmp_path, 2, diabetes=[0, 0])
    with pytest.raises(api.AuditError, match="changed"):
        list(steps)


def test_a_resume_under_another_z_max_convention_is_refused(subject, tmp_path):
    notes = api.open_cohort(cohort(tmp_path, 2))
    api.audit(subject, notes, PLAN, tmp_path / "out")
    with pytest.raises(api.AuditError, match="z_max"):
        api.audit(tiny.subject(z_max_counts_first_token=True), notes, PLAN, tmp_path / "out")


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX modes and signals")
class TestOtherAccounts:
    def test_a_folder_that_was_open_to_all_is_closed(self, subject, tmp_path):
        (tmp_path / "out").mkdir()
        (tmp_path / "out").chmod(0o755)
        api.audit(subject, api.open_cohort(cohort(tmp_path, 2)), PLAN.replace(keep_text=True), tmp_path / "out")
        assert (tmp_path / "out").stat().st_mode & 0o077 == 0
        assert "sore knee" in pd.read_parquet(tmp_path / "out/notes.parquet").text[0]

    def test_sigterm_without_out_leaves_no_rows_behind(self, profile_path, tmp_path, monkeypatch):
        monkeypatch.setenv("TMPDIR", str(tmp_path))
        arguments = ["audit", "synthetic", "--preset", "pain", "--model", str(profile_path)]
        with subprocess.Popen([sys.executable, "-m", "clinaudit", *arguments], stderr=subprocess.DEVNULL) as process:
            while process.poll() is None and not list(tmp_path.glob("*/notes.parquet")):
                time.sleep(0.02)
            process.send_signal(signal.SIGTERM)
        assert process.returncode == 128 + signal.SIGTERM and not list(tmp_path.rglob("*.parquet"))
