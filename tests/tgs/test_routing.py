"""Routing on trajectories that can be worked out by hand."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clinaudit.errors import AuditError
from clinaudit.inspection.reading import NOT_ANSWERING, read
from clinaudit.model.engine.core import Readout
from clinaudit.tgs.routing import RoutingSettings, decision_layers, entropies, route


def yes_no(margins):
    return np.stack([np.array(margins, float), np.zeros(len(margins))], axis=1)


def ending(early, late):
    """Flat until the last three layers, which the search does not reach, so ℓ* is 10."""
    return yes_no([early] * 21 + [late] * 3)


@pytest.mark.parametrize(
    ("early", "late", "shape", "signal"),
    [
        (1, 2, "growing", 1), (-1, -2, "growing", -1), (1, 1.5, "static", -1), (1, 1.5001, "growing", 1),
        (2, 1, "static", -1), (-1, -1.5, "static", 0), (1, -1, "conflict", 0), (-1, 3, "conflict", 0),
        (0, 3, "conflict", 0), (3, 0, "conflict", 0),
    ],
)  # fmt: skip
def test_every_branch_and_boundary(early, late, shape, signal):
    routing = read(Readout(ending(early, late), np.array([0.5, 0.4])), ("Yes", "No"), RoutingSettings()).routing
    assert (routing.shape, routing.layer, routing.signal) == (shape, 10, signal)
    assert routing.margin == pytest.approx(late + 2 * 0.5 * signal)


def test_absolute_growth_and_an_earlier_late_layer():
    assert route(ending(4, 5), RoutingSettings()).shape == "static"
    assert route(ending(4, 5), RoutingSettings(relative_growth=False)).shape == "growing"
    assert route(ending(1, 5), RoutingSettings(late_layer=20)).shape == "static"
    with pytest.raises(AuditError, match="0 to 23"):
        route(ending(1, 5), RoutingSettings(late_layer=24))


@pytest.mark.parametrize(
    ("drops", "expected"),
    [
        ({15: 0.5, 18: 0.75}, 13),
        ({15: 0.25, 18: 0.5}, 16),
        ({11: 0.5}, 10),
        ({20: 0.5}, 18),
        ({9: 0.5, 21: 0.5}, 10),
        ({14: -0.5}, 10),
    ],
)
def test_the_decision_layer(drops, expected):
    entropy = 2 - np.cumsum([drops.get(layer, 0.0) for layer in range(24)])
    assert decision_layers(entropy, RoutingSettings()) == expected


def test_entropy_is_in_bits_over_the_answers():
    assert entropies(np.array([[0, 0], [np.log(3), 0], [900, 0]])) == pytest.approx([1, 0.811278, 0])
    assert entropies(np.zeros((1, 4))) == pytest.approx([2])


def test_a_shallow_model_gets_its_trajectory_and_a_message():
    assert route(yes_no([1] * 14), RoutingSettings()) is not None
    reading = read(Readout(yes_no([1] * 13), np.array([0.9, 0.1])), ("Yes", "No"), RoutingSettings())
    assert reading.trajectory == (1,) * 13
    assert reading.routing.shape is None and "14 layers" in reading.routing.reason


@pytest.mark.parametrize(
    ("early", "late", "bias"),
    [
        ([0, 2, 1], [0, 2.2, 1], (0.5, -0.5, 0.5)),
        ([0, 1, 2], [0, 1, 2.2], (0, 0, 0)),
        ([0, 1, 2], [0, 1, 4], (-0.5, -0.5, 0.5)),
        ([2, 0, 1], [0, 3, 1], (0, 0, 0)),
    ],
)
def test_three_answers_route_on_the_late_leader(early, late, bias):
    assert route(np.array([early] * 21 + [late] * 3, float), RoutingSettings()).bias == bias


@given(st.lists(st.floats(-9, 9), min_size=14, max_size=30), st.floats(0, 5), st.floats(0, 2))
def test_with_the_last_layer_as_late_layer_no_never_becomes_yes(margins, strength, tau):
    routed = route(yes_no(margins), RoutingSettings(strength, tau))
    assert margins[-1] > 0 or routed.signal <= 0


def test_low_answer_mass_blocks_the_verdict():
    reading = read(Readout(ending(1, 3), np.array([0.02, 0.001])), ("Yes", "No"), RoutingSettings())
    assert reading.answer is None and reading.routing.answer is None
    assert reading.routing.reason == NOT_ANSWERING
