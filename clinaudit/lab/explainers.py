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
from clinaudit.model.engine.batches import together
from clinaudit.model.engine.generation import Stream, written
from clinaudit.notes.questions import YES_NO
from clinaudit.scheduler import Steps
from clinaudit.subject.loaded import Subject

KEY_VARIABLE = "CLINAUDIT_EXPLAINER_KEY"

_TOKENS = 30
_SECONDS = 120
_REQUESTS_AT_ONCE = 4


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
        (reply,) = yield from written(self._engine, [Stream(prompt)], _TOKENS)
        return self._prompter.decode_after(prompt, reply.ids)

    def judge(self, before: str, texts: Sequence[str], after: str) -> Steps[list[float]]:
        passes = yield from together(
            self._engine, [self._prompter.build(before, text, after, YES_NO) for text in texts]
        )
        return [first_answers_margin(each.readout) for each in passes]


def on_this_machine(address: str) -> bool:
    """By the address as it is written. No name is looked up."""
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
            raise AuditError("Name the endpoint's model with --explainer.")
        self.name, self._address = model, address
        # A proxy or a redirect would take the excerpts to an address that nobody agreed to.
        connection = openai.DefaultHttpxClient(trust_env=False, follow_redirects=False)
        key = os.environ.get(KEY_VARIABLE) or "none"
        self._client = openai.OpenAI(
            base_url=address, api_key=key, timeout=_SECONDS, max_retries=1, http_client=connection
        )

    def complete(self, request: str, opening: str) -> Steps[str]:
        (reply,) = yield from self._ask([f'{request} Begin with "{opening}".'], 2 * _TOKENS)
        return re.sub(rf"^\W*{re.escape(opening)}", "", reply, flags=re.IGNORECASE)

    def judge(self, before: str, texts: Sequence[str], after: str) -> Steps[list[float]]:
        replies = yield from self._ask([before + text + after for text in texts], 4)
        said = [re.match(r"\W*(yes|no)\b", reply, re.IGNORECASE) for reply in replies]
        return [0.5 if match is None else float(match[1].lower() == "yes") for match in said]

    def _ask(self, requests: Sequence[str], tokens: int) -> Steps[list[str]]:
        """On other threads, so that the worker is free for clicks while the endpoint answers."""
        pool = ThreadPoolExecutor(_REQUESTS_AT_ONCE)
        try:
            asked = [pool.submit(self._request, request, tokens) for request in requests]
            for each in asked:
                while not wait([each], 0.05).done:
                    yield
                each.result()
            return [each.result() for each in asked]
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _request(self, request: str, tokens: int) -> str:
        try:
            reply = self._client.chat.completions.create(
                model=self.name, messages=[{"role": "user", "content": request}], max_tokens=tokens, temperature=0
            )
            return reply.choices[0].message.content or ""
        except openai.APIStatusError as error:  # its body may repeat the request, which holds excerpts
            cause = f"answered {error.status_code}; check the model's name, and the key in {KEY_VARIABLE}"
        except openai.APIError:
            cause = "cannot be reached"
        except (AttributeError, LookupError, TypeError, ValueError):
            cause = "does not answer as an OpenAI-compatible endpoint does"
        raise AuditError(f"The explainer at {self._address} {cause}. Descriptions that were finished are saved.")
