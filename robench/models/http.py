"""Requests to a user's server: a key from the environment, patience with rate limits, and no secret in any message."""

import ipaddress
import os
import re
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urlsplit

lazy import requests
lazy from requests import PreparedRequest
lazy from urllib3 import Retry
lazy from urllib3.exceptions import InvalidHeader

from robench.errors import InputError, first_line

AT_ONCE, RETRIES, TIMEOUT_SECONDS, LONGEST_WAIT_SECONDS = 4, 6, 120, 120


def _key(variable: str) -> str:
    return os.environ.get(variable, "").strip()


def _is_this_machine(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def checked_url(given: str, key_variable: str, example: str) -> str:
    """The URL goes into records, so it may hold no secret, and the messages here do not repeat it."""
    try:
        parts = urlsplit(given.strip())
        host, _ = parts.hostname, parts.port
    except ValueError:
        host = None
    if not host or parts.scheme not in ("http", "https"):
        raise InputError(f"The url must look like {example}.")
    if "@" in parts.netloc or not re.fullmatch(r"(api-version=[\w.-]+)?", parts.query):
        raise InputError(f"The url is recorded, so it can have no password or query. Put the key in {key_variable}.")
    if (key := _key(key_variable)) and parts.scheme == "http" and not _is_this_machine(host):
        raise InputError(f"Over http, anyone on the way could read {key_variable}. Use https, or unset it.")
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{key_variable} holds a character that no key has. Set it again.")
    return parts._replace(fragment="").geturl()


class Reply(NamedTuple):
    status: int
    text: str

    @property
    def quoted(self) -> str:
        return ascii(" ".join(self.text.split())[:200])


class Client:
    def __init__(self, url: str, key_variable: str) -> None:
        """`key_variable` is a name of our own, so that no suite file can send a key that was meant for another use."""

        class Retries(Retry):
            def parse_retry_after(self, retry_after: str) -> float:
                try:
                    return min(max(0.0, float(retry_after)), LONGEST_WAIT_SECONDS)
                except ValueError:
                    with suppress(InvalidHeader):
                        return super().parse_retry_after(retry_after)
                return 1

        retries = Retries(
            RETRIES,
            connect=1,
            allowed_methods=None,
            status_forcelist=(408, 429, 500, 502, 503, 504),
            backoff_factor=1,
            retry_after_max=LONGEST_WAIT_SECONDS,
            raise_on_status=False,
        )
        self.url, self._variable, self._session = url, key_variable, requests.Session()
        self._session.mount(f"{urlsplit(url).scheme}://", requests.adapters.HTTPAdapter(max_retries=retries))

    def _authorise(self, request: PreparedRequest) -> PreparedRequest:
        request.headers.update({"Authorization": f"Bearer {key}"} if (key := _key(self._variable)) else {})
        return request

    def post(self, body: object) -> Reply:
        try:
            response = self._session.post(
                self.url, json=body, auth=self._authorise, timeout=TIMEOUT_SECONDS, allow_redirects=False
            )
        except OSError as error:
            raise InputError(f"{self.url} did not answer ({first_line(error)}). Check the url.") from None
        text, key = response.content.decode(errors="replace"), _key(self._variable)
        # Servers repeat a wrong key in their message.
        return Reply(response.status_code, text.replace(key, "(the key)") if key else text)

    def require_success(self, reply: Reply, advice: str) -> None:
        if reply.status != 200:
            mends = dict.fromkeys((401, 403), f"Check {self._variable}") | {429: "Run it again later: it resumes"}
            raise InputError(f"{self.url} answered {reply.status}: {reply.quoted}. {mends.get(reply.status, advice)}.")
