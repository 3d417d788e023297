"""The model that describes latents: the loaded one, or one behind an OpenAI-compatible endpoint."""

import ipaddress
import os
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Protocol
from urllib.parse import urlsplit

import openai

from clinaudit.errors import AuditError
from clinaudit.inspection.reading import first_answers_margin
from clinaudit.lab.device import on_device
from clinaudit.model.engine.batches import together
from clinaudit.model.engine.generation import Stream, written
from clinaudit.notes.questions import YES_NO
from clinaudit.scheduler import Steps
from clinaudit.subject.loaded import Subject

KEY_VARIABLE = "CLINAUDIT_EXPLAINER_KEY"

_DESCRIPTION_TOKENS = 30
_ANSWER_TOKENS = 4
_THINKING_TOKENS = 4096
_MOST_UNANSWERED = 0.1  # of a latent's examples
_SECONDS = 600
_REQUESTS_AT_ONCE = 4

# Some templates open the thinking in the prompt, and then only its closing tag is in the reply.
_THINKING = re.compile(r"^.*(?:</think(?:ing)?>|\[/THINK\])|^\s*(?:<think(?:ing)?>|\[THINK\]).*", re.DOTALL)
_ANY_WORD = re.compile(r"\W*\w")
_EASY_QUESTION = "Is fever a symptom? Respond with 'Yes' or 'No' only."
_YES_OR_NO = re.compile(r"\W*(?i:answer\W+)?([Yy]es|[Nn]o|YES\b|NO\b)(?![a-z])")


class Explainer(Protocol):
    name: str

    def complete(self, request: str, opening: str) -> Steps[str]:
        """The reply that follows `opening`."""
        ...

    def judge(self, before: str, texts: Sequence[str], after: str) -> Steps[list[float]]:
        """For each text, a number that is larger the more the answer is Yes."""
        ...


class LoadedExplainer:
    def __init__(self, subject: Subject):
        self.name = subject.setup.model
        self._prompter, self._engine = subject.prompter, subject.engine.for_study()

    def complete(self, request: str, opening: str) -> Steps[str]:
        prompt = self._prompter.build("", request, "", reply=opening)
        (reply,) = yield from on_device(written(self._engine, [Stream(prompt)], _DESCRIPTION_TOKENS))
        return self._prompter.decode_after(prompt, reply.ids)

    def judge(self, before: str, texts: Sequence[str], after: str) -> Steps[list[float]]:
        prompts = [self._prompter.build(before, text, after, YES_NO) for text in texts]
        passes = yield from on_device(together(self._engine, prompts))
        return [first_answers_margin(result.readout) for result in passes]


def on_this_machine(address: str) -> bool:
    """Whether the address, as it is written, is loopback. No name is looked up."""
    try:
        parts = urlsplit(address)
        if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc or "\\" in address:
            raise ValueError
    except ValueError:
        raise AuditError("Write the endpoint as in http://localhost:8000/v1.") from None
    try:
        return ipaddress.ip_address(parts.hostname).is_loopback
    except ValueError:
        return parts.hostname == "localhost"


class EndpointExplainer:
    def __init__(self, address: str, model: str, send_excerpts: bool = False):
        if not (on_this_machine(address) or send_excerpts):
            raise AuditError(
                f"{urlsplit(address).hostname} is not this machine, and describing sends it excerpts of the notes. "
                "If your data agreement allows that, consent with --send-excerpts."
            )
        if not model:
            raise AuditError("Name the endpoint's model (--explainer).")
        self.name, self._address = model, address
        self._thinks: bool | None = None  # whether it needs room to reason; not known until it has replied
        # A proxy or a redirect would take the excerpts to an address that nobody agreed to.
        connection = openai.DefaultHttpxClient(trust_env=False, follow_redirects=False)
        key = os.environ.get(KEY_VARIABLE) or "none"
        self._client = openai.OpenAI(
            base_url=address, api_key=key, timeout=_SECONDS, max_retries=1, http_client=connection
        )

    def complete(self, request: str, opening: str) -> Steps[str]:
        if self._thinks is None:
            # Untagged thinking would pass for a description, but not for a Yes or a No.
            yield from self._ask([_EASY_QUESTION], _ANSWER_TOKENS, _YES_OR_NO)
        (reply,) = yield from self._ask([f'{request} Begin with "{opening}".'], 2 * _DESCRIPTION_TOKENS, _ANY_WORD)
        description = re.sub(rf"^\W*{re.escape(opening)}", "", reply, flags=re.IGNORECASE)
        if not _ANY_WORD.match(description):
            raise self._failure("wrote no description")
        return description

    def judge(self, before: str, texts: Sequence[str], after: str) -> Steps[list[float]]:
        replies = yield from self._ask([before + text + after for text in texts], _ANSWER_TOKENS, _YES_OR_NO)
        answers = list(map(_YES_OR_NO.match, replies))
        if (unanswered := answers.count(None)) > _MOST_UNANSWERED * len(answers):
            raise self._failure(f"answered neither Yes nor No to {unanswered} of {len(answers)} questions")
        return [0.5 if answer is None else float(answer[1].lower() == "yes") for answer in answers]

    def _ask(self, requests: Sequence[str], tokens: int, start: re.Pattern[str]) -> Steps[list[str]]:
        """Several requests at once. It yields while it waits, so that it can be stopped."""
        pool = ThreadPoolExecutor(_REQUESTS_AT_ONCE)
        try:
            pending = [pool.submit(self._answer, request, tokens, start) for request in requests]
            replies = []
            for reply in pending:
                while not wait([reply], 0.05).done:
                    yield
                replies.append(reply.result())
            return replies
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _answer(self, request: str, tokens: int, start: re.Pattern[str]) -> str:
        """The reply, without any thinking. A short one that does not match `start` is asked for again, with room."""
        if not self._thinks:
            reply, _ = self._request(request, tokens)
            if start.match(reply):
                self._thinks = bool(self._thinks)
                return reply
            self._thinks = True
        reply, cut_off = self._request(request, tokens + _THINKING_TOKENS)
        if cut_off:
            raise self._failure(f"reached no answer in {_THINKING_TOKENS:,} tokens; turn its thinking down or off")
        return reply

    def _request(self, request: str, tokens: int) -> tuple[str, bool]:
        """The reply without its thinking, and whether the limit on tokens cut it off."""
        try:
            choice = self._client.chat.completions.create(
                model=self.name, messages=[{"role": "user", "content": request}], max_tokens=tokens, temperature=0
            ).choices[0]
            return _THINKING.sub("", choice.message.content or ""), choice.finish_reason == "length"
        except openai.APIStatusError as error:  # its body may repeat the request, which holds excerpts
            cause = f"answered {error.status_code}; check the model's name, and the key in {KEY_VARIABLE}"
        except openai.APIError:
            cause = "cannot be reached"
        except AttributeError, LookupError, TypeError, ValueError:
            cause = "does not answer as an OpenAI-compatible endpoint does"
        raise self._failure(cause)

    def _failure(self, cause: str) -> AuditError:
        return AuditError(f"The explainer at {self._address} {cause}. Descriptions that were finished are saved.")
