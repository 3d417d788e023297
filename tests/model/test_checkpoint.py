import shutil

import pytest
from huggingface_hub.errors import LocalEntryNotFoundError

from clinaudit.api import AuditError, load
from clinaudit.model import hub
from clinaudit.subject.choice import installed_profiles
from tests import tiny

SHARD = "model-00002-of-*.safetensors"


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    tiny.model("llama").save_pretrained(folder := tmp_path_factory.mktemp("whole"), max_shard_size="200KB")
    tiny.tokenizer().save_pretrained(folder)
    return folder


def interrupted(whole, tmp_path, missing):
    folder = shutil.copytree(whole, tmp_path / "commit")
    next(folder.glob(missing)).unlink()
    return folder


@pytest.mark.parametrize("missing", [SHARD, "*.index.json", "tokenizer.json", "chat_template.jinja"])
def test_an_interrupted_download_is_finished_and_then_needs_no_request(whole, missing, tmp_path, monkeypatch):
    folder, requests = interrupted(whole, tmp_path, missing), []

    def download(repo, local_files_only=False, **_):
        if repo != "Qwen/Qwen3-8B":
            raise LocalEntryNotFoundError("")
        if not local_files_only:
            requests.append(shutil.copytree(whole, folder, dirs_exist_ok=True))
        return folder

    monkeypatch.setattr(hub, "snapshot_download", download)
    assert installed_profiles() == [] and not requests
    load("qwen3-8b")
    load("qwen3-8b")
    assert installed_profiles() == ["qwen3-8b"] and len(requests) == 1


def test_a_folder_that_lacks_a_shard_names_it(whole, tmp_path):
    with pytest.raises(AuditError, match="partly downloaded: it lacks model-00002"):
        load(interrupted(whole, tmp_path, SHARD))
