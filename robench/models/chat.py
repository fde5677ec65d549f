"""An instruction-tuned model at a chat-completions URL."""

import json
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple
from urllib.parse import urlsplit

from robench.errors import InputError
from robench.models.http import AT_ONCE, Client, checked_url

KEY_VARIABLE = "ROBENCH_LLM_KEY"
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


def chat_url(given: str) -> str:
    parts = urlsplit(checked_url(given, KEY_VARIABLE, "https://host/v1/chat/completions"))
    return parts._replace(path=parts.path.rstrip("/").removesuffix("/chat/completions") + "/chat/completions").geturl()


class RemoteWriter:
    def __init__(self, url: str, model: str) -> None:
        self.url, self.model, self._client = url, model, Client(url, KEY_VARIABLE)
        self._refused: set[str] = set()
        self._thinks = False

    def write(self, prompts: Sequence[Prompt]) -> list[str]:
        """One reply for each. A reply that was cut off or refused is empty."""
        with ThreadPoolExecutor(AT_ONCE) as pool:
            return list(pool.map(self._reply, prompts))

    def _reply(self, prompt: Prompt) -> str:
        thinks, refused = self._thinks, set(self._refused)
        limit = "max_completion_tokens" if "max_tokens" in refused else "max_tokens"
        body: dict[str, object] = {"model": self.model, "messages": prompt.messages}
        options = {"temperature": 0, limit: prompt.max_tokens + (THINKING_TOKENS if thinks else 0)}
        body |= {name: value for name, value in options.items() if name not in refused}
        response = self._client.post(body)
        if response.status in (400, 422):
            if named := {name for name in options if name in body and name in response.text}:  # as reasoning models do
                self._refused |= named
                return self._reply(prompt)
            if _FILTERED.search(response.text):
                return ""
        self._client.require_success(response, "Check the url, and the model's name")
        try:
            choice = json.loads(response.text)["choices"][0]
            reply = re.sub(r"(?s)<think>.*?(</think>|$)", "", choice["message"].get("content") or "").strip()
            is_cut = choice.get("finish_reason") == "length"
        except ValueError, LookupError, TypeError, AttributeError:
            raise InputError(
                f"{self.url} answered {response.quoted}, which is no chat completion. Check the url."
            ) from None
        if is_cut and not reply and not thinks:
            self._thinks = True
            return self._reply(prompt)
        return "" if is_cut else reply
