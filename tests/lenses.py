"""Lenses for tiny models."""

import numpy as np
import torch

from clinaudit.model.engine.fitted_lens import LensWeights
from clinaudit.notes.questions import YES_NO, Question
from clinaudit.subject.lenses import HeldOut, Lens, LensCard


def random_lens(subject, answers=YES_NO, held_out=None, seed=0):
    network, rng = subject.engine.network, np.random.default_rng(seed)
    ids = subject.prompt("A note.", Question("Is it?", answers)).answers.whole
    shape = (network.n_layers - 1, len(answers))
    weights, biases = (torch.tensor(rng.normal(size=size)).float() for size in ((*shape, network.d_model), shape))
    trajectories = rng.normal(size=(3, 20, network.n_layers, len(answers))).astype(np.float32)
    return Lens(
        card=LensCard(
            model=subject.identity,
            answers=answers,
            answer_ids=ids,
            notes=10,
            questions=5,
            prompts=50,
            scored_on_new_questions=True,
        ),
        weights=LensWeights(answers=ids, weights=weights, biases=biases),
        held_out=held_out or HeldOut(fitted=trajectories, logit=trajectories.copy(), answering=1.0),
    )


def with_lens(subject, **options):
    subject.use_lens(random_lens(subject, **options))
    return subject
