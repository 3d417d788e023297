import torch
from numpy.testing import assert_allclose

from clinaudit.model.engine.core import Engine
from clinaudit.model.engine.network import Float32Network, Network
from tests import tiny


def test_the_float32_twin_equals_a_float32_copy_of_the_weights(family):
    subject = tiny.subject(family, dtype=torch.bfloat16)
    prompt, weights = subject.prompt(tiny.NOTE, tiny.QUESTION), subject.engine.network.model
    rounded, twin = subject.engine.readout(prompt), Engine(Float32Network(weights), {}).readout(prompt)
    whole = Engine(Network(weights.float()), {}).readout(prompt)
    assert_allclose(twin.logits, whole.logits, atol=1e-5)
    assert abs(rounded.logits - whole.logits).max() > abs(twin.logits - whole.logits).max()
