"""Prometheus's HTTP API. Credentials come from the environment, and go only to the URL given."""

import base64
import email.message
import email.utils
import http.client
import json
import os
import queue
import re
import threading
import time
import urllib.error
import urllib.parse
import urllib.request
from typing import Any, NamedTuple

from isotop._base.errors import Failure, UsageError, cause_of

TOKEN, USER, PASSWORD = (f"ISOTOP_PROMETHEUS_{name}" for name in ("TOKEN", "USER", "PASSWORD"))
TENANT = "ISOTOP_PROMETHEUS_TENANT"
#: Mimir and Cortex want it, and have these words for its lack.
_TENANT_HEADER = "X-Scope-OrgID"
_OF_A_TENANT = re.compile(r"org ?id|(?:no|missing|invalid|unknown) tenant|tenant id", re.I)
#: For a whole answer. A little over the server's own default, so that its error is the one told.
_PATIENCE_SECONDS = 130
#: Seconds before each further try, unless a busy server names its own.
_PAUSES: tuple[float, ...] = (1, 2, 4, 8)
_LONGEST_PAUSE = 60
_LARGEST_ANSWER = 64 << 20
_CREDENTIALS = f"set {TOKEN}, or {USER} and {PASSWORD}"


class _StayPut(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_: object) -> None:
        return None


class _Reply(NamedTuple):
    status: int
    reason: str
    headers: email.message.Message
    body: bytes

    @property
    def may_pass(self) -> bool:
        """A rate limit, or a server that is restarting. A query that timed out would again."""
        is_away = self.status in (502, 503) and b'"errorType"' not in self.body
        return self.status == 429 or is_away

    def retry_after(self, default: float) -> float:
        told = self.headers.get("Retry-After", "").strip()
        try:
            if told.isdecimal():
                return float(told)
            return max(email.utils.parsedate_to_datetime(told).timestamp() - time.time(), 0)
        except (ValueError, OverflowError):
            return default


class Server:
    def __init__(self, url: str) -> None:
        try:
            parts = urllib.parse.urlsplit(url)
            if not parts.hostname or parts.port == 0:
                raise ValueError("no host")
        except ValueError:
            raise UsageError("give Prometheus's URL as in http://HOST:9090") from None
        if "@" in url:
            raise UsageError(f"others can see a password in a URL; {_CREDENTIALS}")
        # As copied from a browser, or from another program's settings.
        path = parts.path.rstrip("/").removesuffix("/graph").removesuffix("/query")
        self.name = parts.netloc
        self.warnings: list[str] = []
        self._base = f"{parts.scheme}://{parts.netloc}{path.removesuffix('/api/v1')}/api/v1/"
        token, user, password = (os.environ.get(name, "") for name in (TOKEN, USER, PASSWORD))
        token, basic = token.strip(), base64.b64encode(os.fsencode(f"{user}:{password}")).decode()
        tenant = os.environ.get(TENANT, "").strip()
        for name, value in ((TOKEN, token), (TENANT, tenant)):
            if not (value.isascii() and value.isprintable()):
                raise UsageError(f"{name} holds characters that cannot be sent")
        authorization = f"Bearer {token}" if token else f"Basic {basic}" if user else ""
        headers = {"Authorization": authorization, _TENANT_HEADER: tenant}
        self._headers = {name: value for name, value in headers.items() if value}
        self._secrets = [secret for secret in (token, basic if user else "", password) if secret]

    def ask(self, endpoint: str, parameters: dict[str, object]) -> Any:
        """The answer's data. Raises Failure."""
        url = f"{self._base}{endpoint}?{urllib.parse.urlencode(parameters)}"
        reply = self._reply(url)
        for pause in _PAUSES:
            pause = reply.retry_after(pause)
            if not reply.may_pass or pause > _LONGEST_PAUSE:
                break
            time.sleep(pause)
            reply = self._reply(url)
        if len(reply.body) > _LARGEST_ANSWER:
            raise Failure(f"{self.name} answers with over 64 MiB; narrow it with --instance")
        try:
            answer = json.loads(reply.body)
            if answer["status"] == "success":
                self.warnings += map(self._told, answer.get("warnings", [])[:3])
                return answer["data"]
            told = self._told(f"{answer['errorType']}: {answer['error']}")
        except (ValueError, LookupError, TypeError, RecursionError):
            raise Failure(self._no_answer(reply)) from None
        raise Failure(f"Prometheus at {self.name} says {told}{self._tenant_advice(told)}")

    def _reply(self, url: str) -> _Reply:
        """In a thread, as a socket's timeout begins again with each byte, of headers too."""
        outcome: queue.SimpleQueue[_Reply | Exception] = queue.SimpleQueue()

        def fetch() -> None:
            try:
                outcome.put(_fetch(urllib.request.Request(url, headers=self._headers)))
            except Exception as error:
                outcome.put(error)

        threading.Thread(target=fetch, daemon=True).start()
        try:
            reply = outcome.get(timeout=_PATIENCE_SECONDS)
            if isinstance(reply, Exception):
                raise reply
        except (queue.Empty, TimeoutError):
            raise Failure(
                f"{self.name} has not finished an answer in {_PATIENCE_SECONDS:g} s; "
                "try again later, or narrow it with --instance"
            ) from None
        except (OSError, ValueError, http.client.HTTPException) as error:
            reason = getattr(error, "reason", None)
            cause = cause_of(reason if isinstance(reason, Exception) else error)
            raise Failure(f"cannot reach {self.name}: {self._told(cause)}") from None
        return reply

    def _no_answer(self, reply: _Reply) -> str:
        said = f"{self.name} answers {reply.status} {self._told(reply.reason)}"
        if location := reply.headers.get("Location"):
            return f"{said}, to {self._told(location.partition('?')[0])}; open the final URL"
        words = self._told(reply.body.decode(errors="replace").strip()).partition("\n")[0].strip()
        if reply.status >= 400 and words and not words.startswith("<"):
            said += f" ({words})"
            if advice := self._tenant_advice(words):
                return said + advice
        if reply.status in (401, 403):
            has_any = "Authorization" in self._headers
            return f"{said}; {'check the credentials' if has_any else _CREDENTIALS}"
        if reply.status == 429 or reply.status >= 500:
            return f"{said}; try again later"
        return f"{said}, but not as Prometheus does; check the URL"

    def _tenant_advice(self, words: str) -> str:
        if not _OF_A_TENANT.search(words):
            return ""
        return f"; {'check' if _TENANT_HEADER in self._headers else 'set'} {TENANT}"

    def _told(self, said: object) -> str:
        """A server may repeat what it was sent."""
        text = str(said)
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return text[:300]


def _fetch(request: urllib.request.Request) -> _Reply:
    deadline, body = time.monotonic() + _PATIENCE_SECONDS, bytearray()
    try:
        response = urllib.request.build_opener(_StayPut).open(request, timeout=_PATIENCE_SECONDS)
    except urllib.error.HTTPError as refusal:
        response = refusal
    with response:
        while len(body) <= _LARGEST_ANSWER and (part := response.read1(1 << 20)):
            if time.monotonic() > deadline:
                raise TimeoutError
            body += part
    return _Reply(response.status, response.reason, response.headers, bytes(body))
