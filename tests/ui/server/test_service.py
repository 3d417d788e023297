import itertools
import weakref

import pytest

from clinaudit import api
from clinaudit.scheduler import Priority
from clinaudit.subject import choice
from clinaudit.ui.server.service import Service
from tests.tiny import NOTE, QUESTION


def test_a_switch_stops_the_old_models_work_and_frees_its_weights(monkeypatch, profile_path, answering_path):
    monkeypatch.setattr(choice, "installed_profiles", lambda: [str(answering_path)])
    service = Service(str(profile_path), "exact")
    held_by_a_page = service.loading.future.result().for_user(profile_path.parent)
    assert service.offered == [str(profile_path), str(answering_path)]
    weights = [weakref.ref(weight) for weight in held_by_a_page.engine.network.model.parameters()]
    weights.append(weakref.ref(held_by_a_page.dictionaries[2].sae))
    passes = (api.inspect(held_by_a_page, f"{NOTE} {n}", QUESTION).margin for n in itertools.count())
    endless = service.worker.start(passes, Priority.BACKGROUND)

    service.switch(str(answering_path))
    assert service.loading.future.result().source == str(answering_path) and service.switches == 1
    assert endless.done and not endless.error and all(weight() is None for weight in weights)

    service.switch("nothing")
    with pytest.raises(api.AuditError, match="no profile"):
        service.loading.future.result()
    assert set(service.offered) == {str(profile_path), str(answering_path)}
