"""Studies on a real Ray cluster, on loopback."""

import os
import pickle
import re
import secrets
import subprocess
import sys
import tempfile
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import pandas as pd
import psutil
import pytest

from clinaudit import api
from clinaudit.errors import AuditError
from clinaudit.runs import runner
from clinaudit.runs.cluster.remote import RemoteWorker, pickled_work
from clinaudit.runs.store import Store
from clinaudit.studies.audit.study import AuditStudy
from clinaudit.studies.registry import study_for
from tests import tiny
from tests.ports import NETWORK_TRAP, free_port, listens
from tests.studies.examples import NOTES, PLANS

# Ray reads its settings as it is imported, so that must wait for the `cluster` fixture.
pytestmark = [pytest.mark.cluster, pytest.mark.skipif(not find_spec("ray"), reason="Ray needs Python 3.14")]

AUDIT = api.Plan((api.Ask(tiny.QUESTION),), *api.parse_setting("race=Black,white"), placebo_notes=2)
PRIVATE = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, this keeps Ray on loopback
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "",  # or Ray reports that its statistics are off
    "CLINAUDIT_DEVICE": "cpu",
}


@pytest.fixture(scope="module")
def cluster():
    # A short path, since it holds Unix sockets.
    with tempfile.TemporaryDirectory() as name, pytest.MonkeyPatch.context() as patch:
        folder, port = Path(name), free_port()
        (folder / "sitecustomize.py").write_text(NETWORK_TRAP)
        # Without this file, Ray asks the clouds' metadata addresses where it runs, even with usage statistics off.
        (folder / "ray_bootstrap_config.yaml").write_text("{}")
        for variable, value in (PRIVATE | {"RAY_AUTH_TOKEN": secrets.token_hex(32)}).items():
            patch.setenv(variable, value)
        flags = ["--head", "--block", "--node-ip-address=127.0.0.1", f"--port={port}", f"--temp-dir={folder}/ray"]
        flags += ["--num-cpus=2", "--num-gpus=0", "--object-store-memory=80000000", "--include-dashboard=false"]
        with (folder / "head.log").open("w") as log:
            head = psutil.Popen(
                [sys.executable, "-m", "ray.scripts.scripts", "start", "--disable-usage-stats", *flags],
                env=os.environ | {"HOME": name, "PYTHONPATH": name, "PYTHONUNBUFFERED": "1"},
                stdout=log,
                stderr=subprocess.STDOUT,
            )
        said = (folder / "head.log").read_text
        assert listens(head, port, lambda: "runtime started" in said()), said()
        try:
            yield f"127.0.0.1:{port}", head
        finally:
            if ray := sys.modules.get("ray"):
                ray.shutdown()
            for process in (*head.children(recursive=True), head):
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            head.wait()
        for path in filter(Path.is_file, folder.rglob("*")):
            if path.name != "sitecustomize.py" and path.suffix != ".pyc":
                assert not re.findall(b"SECRET|OUTSIDE.*", path.read_bytes()), path.name


@pytest.fixture(scope="module")
def subjects(cluster, answering_path):
    return api.load(answering_path), api.load_on_ray(cluster[0], answering_path, workers=2)


def workers(head):
    return [each for each in head.children(recursive=True) if "RemoteWorker" in " ".join(each.cmdline()[:1])]


@pytest.mark.parametrize("plan", [*PLANS, api.IndexPlan(limit=40)], ids=lambda plan: plan.study)
def test_every_study_saves_the_rows_of_a_single_process(subjects, plan, tmp_path):
    here, there = subjects
    api.run_study(here, NOTES, plan, tmp_path / "here")
    hook = there.engine.network.blocks[0].register_forward_pre_hook(lambda *_: pytest.fail("A pass ran here."))
    api.run_study(there, NOTES, plan, tmp_path / "there")
    hook.remove()
    pd.testing.assert_frame_equal(Store(tmp_path / "there").rows(), Store(tmp_path / "here").rows(), check_exact=True)


def test_killing_a_worker_loses_and_doubles_nothing(cluster, subjects, tmp_path):
    here, there = subjects
    cohort, killed = api.open_cohort("synthetic"), None
    for progress in runner.run(AuditStudy(there, cohort, AUDIT), Store(tmp_path / "there"), there.cluster):
        if progress.total and progress.done >= 10 and not killed:
            assert progress.done < progress.total / 2
            (killed := workers(cluster[1])[0]).kill()
    assert api.audit(here, cohort, AUDIT, tmp_path / "here") == api.open_audit(tmp_path / "there").summary()
    pd.testing.assert_frame_equal(Store(tmp_path / "there").rows(), Store(tmp_path / "here").rows(), check_exact=True)
    assert killed and killed not in workers(cluster[1])


def test_a_run_that_is_stopped_on_the_cluster_resumes_in_a_single_process(subjects, tmp_path):
    here, there = subjects
    steps = runner.run(AuditStudy(there, NOTES, AUDIT), Store(tmp_path / "parts"), there.cluster)
    next(progress for progress in steps if progress.total and progress.done)
    steps.close()
    assert not api.open_audit(tmp_path / "parts").summary().finished
    assert api.audit(here, NOTES, AUDIT, tmp_path / "parts") == api.audit(here, NOTES, AUDIT, tmp_path / "whole")


def test_the_cluster_listens_on_loopback_alone(cluster, subjects):
    sockets = [each for process in cluster[1].children(recursive=True) for each in process.net_connections("tcp")]
    listening = {each.laddr.ip.removeprefix("::ffff:") for each in sockets if each.status == "LISTEN"}
    assert listening and listening <= {"127.0.0.1", "::1"}


def test_the_command_runs_on_the_cluster_and_refuses_what_cannot(cluster, subjects, command, answering_path, tmp_path):
    for worker in subjects[1].cluster._ready + [worker for worker, _ in subjects[1].cluster._calls.values()]:
        sys.modules["ray"].kill(worker)  # they hold the cluster's two cores
    flags = ["audit", "synthetic", "--preset", "cocaine", "--limit", 4, "--model", answering_path, "--json", "--out"]
    code, printed, said = command(*flags, tmp_path / "there", "--ray", cluster[0], "--workers", 2)
    assert code == 0 and "Ray, with 2 × CPU" in said and printed == command(*flags, tmp_path / "here")[1]
    for wrong, cause in [
        (["--ray", cluster[0], "--workers", 3], "1 to 2 workers"),
        (["--ray", "local"], "running cluster"),
        (["--ray", f"127.0.0.1:{free_port()}"], "cannot be joined"),
        (["--workers", 2], "goes with --ray"),
    ]:
        code, _, said = command(*flags, tmp_path / "none", *wrong)
        assert code == 2 and cause in said and not (tmp_path / "none").exists()


def test_a_worker_is_sent_its_own_notes_alone_and_quotes_none_in_an_error(answering_path, monkeypatch, caplog):
    study = study_for(api.load(answering_path), NOTES, api.IndexPlan())
    list(study.prepare())
    shard = next(next(study.stages(pd.DataFrame)))
    assert b"SECRET" not in pickle.dumps(study) and pickled_work(study, shard).count(b"SECRET") == 16

    def fail(_, __, texts):
        raise ValueError(texts[0])

    monkeypatch.setattr("clinaudit.lab.indexing.summarise", fail)
    monkeypatch.setattr("torch.set_num_threads", lambda _: None)
    (worker := RemoteWorker()).load(str(answering_path), "fast", 1)
    error = worker.compute(pickle.dumps(study), pickled_work(study, shard))
    assert isinstance(error, AuditError) and "ValueError" in str(error) and "SECRET" not in f"{error}{caplog.text}"
