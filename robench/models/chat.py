"""An instruction-tuned model at a chat-completions URL."""

import ipaddress
import os
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from robench.errors import InputError, first_line

KEY_VARIABLE = "ROBENCH_LLM_KEY"
"""A name of our own, so that a suite file cannot send a key that was meant for something else."""
AT_ONCE, RETRIES, TIMEOUT_SECONDS, LONGEST_WAIT_SECONDS = 4, 6, 120, 120
THINKING_TOKENS = 8192
"""A reasoning model's thoughts count against its limit."""
_FILTERED = re.compile(r"content.?(filter|policy|management)|moderation|flagged|safety", re.IGNORECASE)


class Prompt(NamedTuple):
    turns: tuple[str, ...]
    """The user's and the model's in turn, from a user's to a user's."""
    max_tokens: int

    @property
    def messages(self) -> list[dict[str, str]]:
        return [{"role": ("user", "assistant")[n % 2], "content": turn} for n, turn in enumerate(self.turns)]


def _key() -> str:
    return os.environ.get(KEY_VARIABLE, "").strip()


def _is_this_machine(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def chat_url(given: str) -> str:
    """The endpoint. The URL goes into records, so it may hold no secret, and the messages here do not repeat it."""
    try:
        parts = urlsplit(given.strip())
        host, _ = parts.hostname, parts.port
    except ValueError:
        host = None
    if not host or parts.scheme not in ("http", "https"):
        raise InputError("The url must look like https://host/v1/chat/completions.")
    if "@" in parts.netloc or not re.fullmatch(r"(api-version=[\w.-]+)?", parts.query):
        raise InputError(f"The url is recorded, so it can have no password or query. Put the key in {KEY_VARIABLE}.")
    if _key() and parts.scheme == "http" and not _is_this_machine(host):
        raise InputError(f"Over http, anyone on the way could read {KEY_VARIABLE}. Use https, or unset it.")
    if not (_key().isascii() and _key().isprintable()):
        raise InputError(f"{KEY_VARIABLE} holds a character that no key has. Set it again.")
    path = parts.path.rstrip("/")
    return parts._replace(path=path.removesuffix("/chat/completions") + "/chat/completions", fragment="").geturl()


def _authorise(request: Any) -> Any:
    request.headers.update({"Authorization": f"Bearer {_key()}"} if _key() else {})
    return request


class RemoteWriter:
    def __init__(self, url: str, model: str) -> None:
        import requests
        from urllib3 import Retry
        from urllib3.exceptions import InvalidHeader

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
        self.url, self.model, self._session = url, model, requests.Session()
        self._refused: set[str] = set()
        self._thinks = False
        self._session.mount(f"{urlsplit(url).scheme}://", requests.adapters.HTTPAdapter(max_retries=retries))

    def write(self, prompts: Sequence[Prompt]) -> list[str]:
        """One reply for each. A reply that was cut off or refused is empty."""
        with ThreadPoolExecutor(AT_ONCE) as pool:
            return list(pool.map(self._reply, prompts))

    def _reply(self, prompt: Prompt) -> str:
        thinks, refused = self._thinks, set(self._refused)
        limit = "max_completion_tokens" if "max_tokens" in refused else "max_tokens"
        body: dict[str, Any] = {"model": self.model, "messages": prompt.messages}
        options = {"temperature": 0, limit: prompt.max_tokens + (THINKING_TOKENS if thinks else 0)}
        body |= {name: value for name, value in options.items() if name not in refused}
        try:
            response = self._session.post(
                self.url, json=body, auth=_authorise, timeout=TIMEOUT_SECONDS, allow_redirects=False
            )
        except OSError as error:
            raise InputError(f"{self.url} did not answer ({first_line(error)}). Check the url.") from None
        # Servers repeat a wrong key in their message.
        text = response.text.replace(_key(), "(the key)") if _key() else response.text
        quoted = ascii(" ".join(text.split())[:200])
        if response.status_code in (400, 422):
            if named := {name for name in options if name in body and name in text}:  # as reasoning models do
                self._refused |= named
                return self._reply(prompt)
            if _FILTERED.search(text):
                return ""
        if response.status_code != 200:
            mends = {401: f"Check {KEY_VARIABLE}", 403: f"Check {KEY_VARIABLE}", 429: "Run it again later: it resumes"}
            mend = mends.get(response.status_code, "Check the url, and the model's name in `llm`")
            raise InputError(f"{self.url} answered {response.status_code}: {quoted}. {mend}.")
        try:
            choice = response.json()["choices"][0]
            reply = re.sub(r"(?s)<think>.*?(</think>|$)", "", choice["message"].get("content") or "").strip()
            is_cut = choice.get("finish_reason") == "length"
        except (ValueError, LookupError, TypeError, AttributeError):
            raise InputError(f"{self.url} answered {quoted}, which is no chat completion. Check the url.") from None
        if is_cut and not reply and not thinks:
            self._thinks = True
            return self._reply(prompt)
        return "" if is_cut else reply
