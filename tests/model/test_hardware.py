from unittest.mock import Mock

import pytest
import torch

from clinaudit.api import AuditError, load
from clinaudit.model import hardware


@pytest.fixture
def nvidia(monkeypatch):
    monkeypatch.delenv("CLINAUDIT_DEVICE")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(hardware.shutil, "which", lambda name: name)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: False)


@pytest.mark.parametrize(
    ("built", "available", "cause"),
    [(False, False, "built without CUDA"), (True, False, "Update the driver"), (True, True, "too old")],
)
def test_an_nvidia_card_that_cannot_be_used_is_explained(nvidia, built, available, cause, monkeypatch):
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: built)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: available)
    monkeypatch.setattr(torch, "ones", Mock(side_effect=RuntimeError("no kernel image is available")))
    assert (device := hardware.pick_device()).type == "cpu"
    assert cause in hardware.device_remarks(device)[0]


def test_the_explanation_reaches_the_user_unless_they_chose_the_cpu(nvidia, profile_path, monkeypatch):
    assert "runs on the CPU" in load(profile_path).setup.remarks[0]
    monkeypatch.setenv("CLINAUDIT_DEVICE", "cpu")
    assert hardware.device_remarks(hardware.pick_device()) == ()
    monkeypatch.setenv("CLINAUDIT_DEVICE", "cuda:99")
    with pytest.raises(AuditError, match="built without CUDA"):
        hardware.pick_device()
