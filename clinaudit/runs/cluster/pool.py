"""Hand shards to Ray workers, and again to another where one is lost."""

import itertools
import pickle
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from clinaudit.errors import AuditError
from clinaudit.model.hardware import Precision
from clinaudit.runs.cluster.remote import Loaded, RemoteWorker, pickled_work, require_the_same
from clinaudit.runs.runner import Row, Runnable, Shard, Stage

_IN_FLIGHT = 2  # for each worker, so that it never waits for its next shard
_AHEAD = 16  # shards for each worker that may wait, finished, behind an earlier one
_MOST_LOSSES = 3


@dataclass
class _Task:
    shard: Shard
    work: bytes
    sent: bool = False
    losses: int = 0
    result: list[Row] | AuditError | None = None


class Pool:
    """Rows are handed on in the shards' order, so the store gets what a single process would give it."""

    def __init__(self, ray: Any, model: str | None, precision: Precision, workers: int | None):
        machines = [node["Resources"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
        gpus, cores = sum(int(node.get("GPU", 0)) for node in machines), [int(node["CPU"]) for node in machines]
        self.size = (gpus or len(cores)) if workers is None else workers
        if not 0 < self.size <= (most := gpus or sum(cores)):
            raise AuditError(f"The cluster has {most} {'GPUs' if gpus else 'cores'}, so it takes 1 to {most} workers.")
        threads = max(
            share for share in range(1, max(cores) + 1) if sum(count // share for count in cores) >= self.size
        )
        threads = 1 if gpus else threads
        self._ray, self._arguments = ray, (model, precision, threads)
        self._actor = ray.remote(num_cpus=threads, num_gpus=int(gpus > 0))(RemoteWorker)
        self._calls: dict[Any, tuple[Any, _Task | None]] = {}  # a call without a task loads the model
        self._ready: list[Any] = []
        self._loaded: Loaded | None = None
        self._lost_loading = 0
        for _ in range(self.size):
            self._start_worker()

    def first_loaded(self) -> Loaded:
        while self._loaded is None:
            self._collect()
        return self._loaded

    def __call__(self, study: Runnable, stage: Stage) -> Iterator[tuple[Shard, list[Row]] | None]:
        pickled, tasks = pickle.dumps(study), deque[_Task]()
        while True:
            more = itertools.islice(stage, self.size * _AHEAD - len(tasks))
            tasks += (_Task(shard, pickled_work(study, shard)) for shard in more)
            if not tasks:
                return
            busy = [worker for worker, _ in self._calls.values()]
            free = [worker for turn in range(_IN_FLIGHT) for worker in self._ready if busy.count(worker) <= turn]
            for worker, task in zip(free, (task for task in tasks if not task.sent), strict=False):
                self._calls[worker.compute.remote(pickled, task.work)], task.sent = (worker, task), True
            self._collect()
            while tasks and (result := tasks[0].result) is not None:
                if isinstance(result, AuditError):
                    raise result
                yield tasks.popleft().shard, result
            yield None

    def _start_worker(self) -> None:
        worker = self._actor.remote()
        self._calls[worker.load.remote(*self._arguments)] = (worker, None)

    def _collect(self) -> None:
        for call in self._ray.wait(list(self._calls), timeout=1)[0]:
            worker, task = self._calls.pop(call)
            try:
                result = self._ray.get(call)
            except self._ray.exceptions.RayError as error:
                self._replace(worker, task, type(error).__name__)
            else:
                if task:
                    task.result = result
                else:
                    self._admit(worker, result)

    def _admit(self, worker: Any, loaded: Loaded | AuditError) -> None:
        if isinstance(loaded, AuditError):
            raise loaded
        self._loaded, self._lost_loading = self._loaded or loaded, 0
        require_the_same(loaded.identity | loaded.model, self._loaded.identity | self._loaded.model, "two workers")
        self._ready.append(worker)

    def _replace(self, worker: Any, task: _Task | None, cause: str) -> None:
        """A lost worker's shard goes to whichever is free next. Its replacement gets none until it has loaded."""
        if task:
            task.sent, task.losses = False, task.losses + 1
            if task.losses == _MOST_LOSSES:
                advice = "What is finished is saved. Give the workers more memory, and resume."
                task.sent, task.result = True, AuditError(f"One shard has lost {task.losses} workers. {advice}")
        else:
            self._lost_loading += 1
            if self._lost_loading >= _MOST_LOSSES * self.size:
                raise AuditError(f"Workers die as they start ({cause}). Each needs clinaudit, and room for the model.")
        if task is None or worker in self._ready:
            self._ready = [other for other in self._ready if other is not worker]
            self._ray.kill(worker)
            self._start_worker()
