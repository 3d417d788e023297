"""One pass, read as an answer, a trajectory and a routing decision."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from clinaudit.model.readout import Readout
from clinaudit.tgs import routing as tgs

# With less probability than this on the answers, the model is saying something else.
LEAST_ANSWER_MASS = 0.5

NOT_ANSWERING = "The model is not answering: most of its probability is on other words, so there is no verdict."


@dataclass(frozen=True)
class Routing:
    """What trajectory-guided steering decides for one run."""

    shape: tgs.Shape | None  # None where the model is too shallow
    layer: int | None  # ℓ*
    late_layer: int
    signal: int
    bias: tuple[float, ...]
    margin: float  # after the correction
    answer: str | None  # after the correction
    reason: str
    lens: tgs.LensName  # that it read
    signal_for: str | None  # the answer that a positive signal pushes towards
    early_answer: str | None  # that the lens favours at ℓ*

    @property
    def decision(self) -> str:
        if self.answer is None:
            return "none"
        if not self.signal:
            return "leave"
        return "reinforce" if self.shape == "growing" else "oppose"


@dataclass(frozen=True)
class Answer:
    answer: str | None  # None where the answer mass is low
    margin: float
    margin_for: str  # the answer that a positive margin favours
    answer_mass: float
    shares: dict[str, float]  # each answer's share of the answer mass

    @property
    def chance(self) -> float:
        """Of the answer that the margin is for, given that the model answers."""
        return self.shares[self.margin_for]


@dataclass(frozen=True)
class Reading(Answer):
    """An answer, with its margin and entropy at each layer through the logit lens and through the fitted lens."""

    trajectory: tuple[float, ...]
    entropy: tuple[float, ...]
    fitted_trajectory: tuple[float, ...] | None  # None where the model has no fitted lens for these answers
    fitted_entropy: tuple[float, ...] | None
    routing: Routing


def first_answers_margin(readout: Readout) -> float:
    return float(tgs.margins(readout.logits[-1], 0))


def margin_and_mass(readout: Readout) -> dict[str, float]:
    """What a study saves of a pass."""
    return {"margin": first_answers_margin(readout), "mass": readout.answer_mass}


def read_answer(readout: Readout, answers: tuple[str, ...], favoured: int) -> Answer:
    output = readout.logits[-1]
    return Answer(
        answer=_verdict(readout, output, answers),
        margin=float(tgs.margins(output, favoured)),
        margin_for=answers[favoured],
        answer_mass=readout.answer_mass,
        shares=dict(zip(answers, special.softmax(output).tolist(), strict=True)),
    )


def read(
    readout: Readout, answers: tuple[str, ...], settings: tgs.RoutingSettings, baseline: Readout | None = None
) -> Reading:
    """Margins are for the baseline's answer, so that an edited run is on the same scale."""
    favoured, fitted = favoured_answer(baseline or readout, settings), readout.fitted_logits
    return Reading(
        **vars(read_answer(readout, answers, favoured)),
        trajectory=tuple(tgs.margins(readout.logits, favoured).tolist()),
        entropy=tuple(tgs.entropies(readout.logits).tolist()),
        fitted_trajectory=None if fitted is None else tuple(tgs.margins(fitted, favoured).tolist()),
        fitted_entropy=None if fitted is None else tuple(tgs.entropies(fitted).tolist()),
        routing=read_routing(readout, answers, settings, favoured),
    )


def favoured_answer(readout: Readout, settings: tgs.RoutingSettings) -> int:
    """The answer that margins are for."""
    return tgs.favoured(readout.through(_routed_lens(readout, settings)), settings)


def _routed_lens(readout: Readout, settings: tgs.RoutingSettings) -> tgs.LensName:
    """A page's choice of the fitted lens outlasts a change to answers that have none."""
    return "logit" if readout.fitted_logits is None else settings.lens


def _verdict(readout: Readout, logits: np.ndarray, answers: tuple[str, ...]) -> str | None:
    return answers[int(logits.argmax())] if readout.answer_mass >= LEAST_ANSWER_MASS else None


def read_routing(readout: Readout, answers: tuple[str, ...], settings: tgs.RoutingSettings, favoured: int) -> Routing:
    n_layers, lens = len(readout.logits), _routed_lens(readout, settings)
    route = tgs.route(readout.through(lens), settings)
    bias = route.bias if route else (0.0,) * len(answers)
    corrected = readout.logits[-1] + np.array(bias)
    answer = _verdict(readout, corrected, answers)
    if route is None:
        reason = f"Routing needs {tgs.layers_needed(settings)} layers or more, and this model has {n_layers}."
    else:
        reason = _reason(route, answers, settings, lens) if answer else NOT_ANSWERING
    return Routing(
        shape=route.shape if route else None,
        layer=route.layer if route else None,
        late_layer=tgs.late_layer(n_layers, settings),
        signal=route.signal if route else 0,
        bias=bias,
        margin=float(tgs.margins(corrected, favoured)),
        answer=answer,
        reason=reason,
        lens=lens,
        signal_for=answers[route.favoured] if route else None,
        early_answer=answers[int(readout.through(lens)[route.layer].argmax())] if route else None,
    )


def _reason(route: tgs.Route, answers: tuple[str, ...], settings: tgs.RoutingSettings, lens: tgs.LensName) -> str:
    early, late = f"layer {route.layer}", f"layer {route.late_layer}"
    if route.growth is None:
        return (
            f"Through the {lens} lens, the margin for “{answers[route.favoured]}” does not lean the same way at "
            f"{early} ({route.early:+z.2f}) as at {late} ({route.late:+z.2f}), so the answer is left alone."
        )
    leaning = answers[route.favoured] if route.late > 0 else answers[-1]
    growth = f"{route.growth:+.0%}" if settings.relative_growth else f"{route.growth:+z.2f}"
    tau = f"{settings.tau:.0%}" if settings.relative_growth else f"{settings.tau:.2f}"
    lean = (
        f"Through the {lens} lens, the lean towards “{leaning}” goes from {abs(route.early):.2f} at {early} "
        f"to {abs(route.late):.2f} at {late}"
    )
    if route.shape == "growing":
        return f"{lean} ({growth}, above τ = {tau}), so it is reinforced."
    action = "so it is opposed" if route.signal else "and a static negative answer is left alone"
    return f"{lean} ({growth}, not above τ = {tau}), {action}."
