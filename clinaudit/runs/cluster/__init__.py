"""A study's shards on a Ray cluster. The cohort, the runner and the store stay with the caller."""

import logging
import socket
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from clinaudit.errors import AuditError
from clinaudit.model.hardware import Precision
from clinaudit.model.profiles import read_profile
from clinaudit.paths import home
from clinaudit.runs.cluster.pool import Pool
from clinaudit.runs.cluster.remote import Loaded, require_the_same
from clinaudit.subject.loaded import Subject, assemble


def load_on_ray(
    address: str, model: str | Path | None = None, precision: Precision = "fast", workers: int | None = None
) -> Subject:
    """A subject whose studies run on the cluster: on each of its GPUs or, where it has none, each of its machines.

    The caller maps the weights too, on its CPU, to plan the study and to confirm that the workers have the same.
    """
    if model is not None:
        read_profile(model)
        model = str(path.resolve()) if (path := Path(model).expanduser()).exists() else str(model)
    cluster = Pool(_connect(address), model, precision, workers)
    theirs = cluster.first_loaded()
    dtype = getattr(torch, theirs.identity["dtype"])
    subject = assemble(read_profile(model or theirs.profile), torch.device("cpu"), dtype).for_user(home())
    require_the_same(Loaded.of(subject).model, theirs.model, "this machine and a worker")
    subject.cluster, subject.identity = cluster, subject.identity | {"device": theirs.identity["device"]}
    subject.precision = precision
    subject.packages = subject.packages | {"torch": theirs.torch}
    subject.engine.network.batch_tokens = theirs.batch_tokens
    remark = f"Studies run on Ray, with {cluster.size} × {theirs.identity['device'].upper()}."
    subject.setup = replace(subject.setup, remarks=(*subject.setup.remarks, remark))
    return subject


def _connect(address: str) -> Any:
    try:
        import ray
    except ImportError:
        raise AuditError("--ray needs Ray. Install clinaudit with its `ray` extra, on Python 3.14.") from None
    host, _, port = address.strip().removeprefix("ray://").rpartition(":")
    # Ray's own `local` would start a cluster that listens on every interface.
    if address != "auto" and not (host and port.isdecimal() and int(port) < 65536):
        raise AuditError("Give --ray the address of a running cluster: HOST:PORT, ray://HOST:PORT or auto.")
    try:
        if address != "auto":
            socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()  # Ray would retry for minutes
        ray.init(address.strip(), ignore_reinit_error=True, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, RuntimeError) as error:
        raise AuditError(f"The Ray cluster at {address} cannot be joined: {error}") from None
    return ray
