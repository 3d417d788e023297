"""From residuals to the answers' logits and probabilities.

An answer's probability is that of a reply which begins with all of its tokens, and not with a longer answer. Its
logit at the output is its first token's logit plus the log probability of the rest, so differences are log odds.

At earlier layers the logit lens compares only the answers' own tokens, as it does for Yes and No: the first tokens,
and then the tokens at each fork between answers that begin alike. Tokens that leave no choice add nothing there,
since an early layer would otherwise favour whichever answer is shortest.
"""

import itertools
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from clinaudit.errors import AuditError
from clinaudit.model.answers import AnswerTokens, Ids
from clinaudit.model.engine.network import Network
from clinaudit.model.readout import Readout

# After each layer: the residual at the prompt's last token, and then at each of the answers' stems.
Closing = Float[Tensor, "layer place d_model"]

_STEMS_AT_ONCE = 128  # each takes a row of logits as wide as the vocabulary


def read(network: Network, answers: Sequence[AnswerTokens], closings: Sequence[Closing]) -> list[Readout]:
    """One readout for each run. The head's weights are read once for all of them."""
    lasts = torch.stack([closing[:, 0] for closing in closings])
    tokens = sorted({token for asked in answers for token in asked.first})
    columns = torch.tensor(tokens, device=lasts.device, dtype=torch.long)
    lens = network.lens(lasts, columns).cpu().numpy()
    shares = network.logits(lasts[:, -1], tokens).softmax(-1)[:, columns].cpu().numpy()
    rests = _log_probabilities_of_rests(network, answers, closings)
    readouts = []
    for run, (asked, closing) in enumerate(zip(answers, closings, strict=True)):
        places = [tokens.index(token) for token in asked.first]
        logits, probabilities = lens[run][:, places], shares[run, places]
        if asked.stems:
            logits[:-1] += _lens_at_forks(network, asked, closing[:-1, 1:]).cpu().numpy()
            logits[-1] += rests[run]
            probabilities *= np.exp(rests[run])
        if not np.isfinite(logits).all():
            raise AuditError("The model's numbers overflowed. Lower the steering strength, or use --precision exact.")
        fitted = None
        if weights := network.fitted_lenses.get(frozenset(asked.whole)):
            fitted = weights.logits(asked.whole, lasts[run], torch.from_numpy(logits[-1])).numpy()
        readouts.append(Readout(logits=logits, probabilities=probabilities, fitted_logits=fitted))
    return readouts


def log_probability_of_rest(answers: AnswerTokens, logits: Float[Tensor, "stem vocab"]) -> Float[Tensor, " answer"]:
    """Of each whole answer given its first token, from the next token's logits after each stem."""
    reached: dict[Ids, Tensor] = {(token,): logits.new_zeros(()) for token in answers.first}
    # An answer that begins a longer one gets every way of leaving the longer one's path. Adding those up keeps the
    # precision that subtracting the longer answer would lose.
    exits: dict[Ids, list[Tensor]] = defaultdict(list)
    for stem, following_token in zip(answers.stems, logits.log_softmax(-1), strict=True):
        onward = answers.following(stem)
        reached |= {(*stem, token): reached[stem] + following_token[token] for token in onward}
        if completed := answers.completed_in(stem):
            others = following_token.index_fill(0, torch.tensor(onward, device=logits.device), -torch.inf)
            exits[completed].append(reached[stem] + others.logsumexp(0))
    return torch.stack([torch.stack(exits.get(ids, [reached[ids]])).logsumexp(0) for ids in answers.whole])


def _log_probabilities_of_rests(
    network: Network, answers: Sequence[AnswerTokens], closings: Sequence[Closing]
) -> dict[int, Float[np.ndarray, " answer"]]:
    """By run, for the runs whose answers have several tokens."""
    runs = [run for run, asked in enumerate(answers) if asked.stems]
    if not runs:
        return {}
    size, rests = max(1, _STEMS_AT_ONCE // max(len(asked.stems) for asked in answers)), {}
    for batch in (runs[first : first + size] for first in range(0, len(runs), size)):
        tokens = sorted(set(itertools.chain(*(ids[1:] for run in batch for ids in answers[run].whole))))
        logits = network.logits(torch.cat([closings[run][-1, 1:] for run in batch]), tokens)
        for run, rows in zip(batch, logits.split([len(answers[run].stems) for run in batch]), strict=True):
            rests[run] = log_probability_of_rest(answers[run], rows).cpu().numpy()
    return rests


def _lens_at_forks(
    network: Network, answers: AnswerTokens, residuals: Float[Tensor, "layer stem d_model"]
) -> Float[Tensor, "layer answer"]:
    """Each answer's log share of the tokens that compete at its forks. An answer that stops competes as end of turn."""
    ended = [(*ids, answers.end_of_turn) for ids in answers.whole]
    total = torch.zeros(len(residuals), len(ended), device=residuals.device)
    for place, stem in enumerate(answers.stems):
        takes = {answer: ids[len(stem)] for answer, ids in enumerate(ended) if ids[: len(stem)] == stem}
        if len(choices := sorted(set(takes.values()))) > 1:
            shares = network.lens(residuals[:, place], torch.tensor(choices, device=total.device)).log_softmax(-1)
            total[:, list(takes)] += shares[:, [choices.index(token) for token in takes.values()]]
    return total
