"""Prometheus's HTTP API. Credentials come from the environment, and go only to the URL given."""

import base64
import http.client
import json
import os
import urllib.error
import urllib.parse
import urllib.request
from typing import Any

from isotop._base.errors import Failure, UsageError, cause_of

TOKEN, USER, PASSWORD = (f"ISOTOP_PROMETHEUS_{name}" for name in ("TOKEN", "USER", "PASSWORD"))
#: A little over the server's own default, so that its error is the one that is told.
_PATIENCE_SECONDS = 130
_LARGEST_ANSWER = 64 << 20
_CREDENTIALS = f"set {TOKEN}, or {USER} and {PASSWORD}"


class _StayPut(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_: object) -> None:
        return None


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
        if not (token.isascii() and token.isprintable()):
            raise UsageError(f"{TOKEN} holds characters that no token has")
        authorization = f"Bearer {token}" if token else f"Basic {basic}" if user else ""
        self._headers = {"Authorization": authorization} if authorization else {}
        self._secrets = [secret for secret in (token, basic if user else "", password) if secret]

    def ask(self, endpoint: str, parameters: dict[str, object]) -> Any:
        """The answer's data. Raises Failure."""
        url = f"{self._base}{endpoint}?{urllib.parse.urlencode(parameters)}"
        try:
            request = urllib.request.Request(url, headers=self._headers)
            try:
                opener = urllib.request.build_opener(_StayPut)
                response = opener.open(request, timeout=_PATIENCE_SECONDS)
            except urllib.error.HTTPError as refusal:
                response = refusal
            with response:
                body = response.read(_LARGEST_ANSWER + 1)
        except (OSError, ValueError, http.client.HTTPException) as error:
            reason = getattr(error, "reason", None)
            cause = cause_of(reason if isinstance(reason, Exception) else error)
            raise Failure(f"cannot reach {self.name}: {self._told(cause)}") from None
        if len(body) > _LARGEST_ANSWER:
            raise Failure(f"{self.name} answers with over 64 MiB; narrow it with --instance")
        try:
            answer = json.loads(body)
            if answer["status"] != "success":
                told = self._told(f"{answer['errorType']}: {answer['error']}")
                raise Failure(f"Prometheus at {self.name} says {told}")
            self.warnings += map(self._told, answer.get("warnings", [])[:3])
            return answer["data"]
        except (ValueError, LookupError, TypeError, RecursionError):
            raise Failure(self._no_answer(response)) from None

    def _no_answer(self, response: Any) -> str:
        said = f"{self.name} answers {response.status} {self._told(response.reason)}"
        if response.status in (401, 403):
            return f"{said}; {'check the credentials' if self._headers else _CREDENTIALS}"
        if location := response.headers.get("Location"):
            return f"{said}, to {self._told(location.partition('?')[0])}; open the final URL"
        if response.status >= 500:
            return f"{said}; try again later"
        return f"{said}, but not as Prometheus does; check the URL"

    def _told(self, said: object) -> str:
        """A server may repeat what it was sent."""
        text = str(said)
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return text[:300]
