"""Explainers behind an endpoint that reason before they answer, and are slow."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from clinaudit import api
from clinaudit.errors import AuditError
from clinaudit.scheduler import Priority, Worker, as_job
from clinaudit.ui.server import off_device

THOUGHT = "Okay, no rush. " * 40
# How servers send a reasoning model's reply: in tags, after a tag that the template opened, or with it taken out.
STYLES = {"tags": "<think>{}</think>\n", "closing tag": "{}</think>\n", "hidden": None}


@contextmanager
def explainer_that(reply):
    """`reply` takes the request and its limit on tokens, and gives the text and the reason that it ended."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            text, reason = reply(request["messages"][0]["content"], request["max_tokens"])
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(
                json.dumps({"choices": [{"message": {"content": text}, "finish_reason": reason}]}).encode()
            )

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield api.EndpointExplainer(f"http://127.0.0.1:{server.server_port}/v1", "any")
        finally:
            server.shutdown()


def answer(request):
    return "The marked words all refer to pain." if "Begin with" in request else "Yes" if "ache" in request else "No"


@pytest.mark.parametrize("style", STYLES.values(), ids=STYLES)
def test_a_reasoning_model_describes_and_judges(style):
    def reply(request, tokens):
        thinking = style.format(THOUGHT) if style else ""
        if tokens < len(THOUGHT.split()):
            return " ".join(thinking.split()[:tokens]) or None, "length"
        return thinking + answer(request), "stop"

    with explainer_that(reply) as explainer:
        assert api.finish(explainer.complete("What?", "The marked words all refer to")) == " pain."
    with explainer_that(reply) as explainer:
        assert api.finish(explainer.judge("", ["an ache", "a rash"], "")) == [1, 0]


@pytest.mark.parametrize(
    ("reply", "cause"), [(("<think>Hm", "length"), "turn its thinking down"), (("Perhaps", "stop"), "neither Yes nor")]
)
def test_an_explainer_that_gives_no_answer_is_an_error_and_not_a_score(reply, cause):
    with explainer_that(lambda *_: reply) as explainer, pytest.raises(AuditError, match=cause):
        api.finish(explainer.judge("", ["an ache", "a rash"], ""))


def test_the_device_is_free_while_an_explainer_is_waited_for():
    asked, may_answer, worker = threading.Event(), threading.Event(), Worker()

    def reply(request, _):
        asked.set()
        may_answer.wait(20)
        return answer(request), "stop"

    with explainer_that(reply) as explainer:
        job = off_device.start(worker, as_job(explainer.judge("", ["an ache"], "")), Priority.REQUESTED)
        assert asked.wait(20)
        assert worker.call(lambda: "ran", Priority.COHORT).future.result(10) == "ran" and not job.done
        may_answer.set()
        assert job.future.result(20) == [1]


def test_an_explainers_name_is_not_dropped_for_want_of_an_endpoint(command):
    code, _, error = command("latents", "describe", "synthetic", "--explainer", "large")
    assert code == 2 and "--endpoint" in error
