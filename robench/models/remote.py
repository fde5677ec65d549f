"""A classifier on a server. Its answers are stored under a version that the user names, so none is asked for twice."""

import json
import math
import sqlite3
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing

import numpy as np
from pydantic import PositiveInt

from robench.config.base import Names
from robench.errors import InputError
from robench.files import STORE_MARK, cache_root, write_text
from robench.hashing import digest
from robench.models import Classifier
from robench.models.backends import LiveModel
from robench.models.function import Function, FunctionClassifier
from robench.models.http import AT_ONCE, Client, checked_url
from robench.notes import note
from robench.registry import backends
from robench.text.words import Fields

KEY_VARIABLE = "ROBENCH_ENDPOINT_KEY"
MAX_REQUESTS = 5000


class RemoteClassifier:
    def __init__(
        self, connect: Callable[[], Classifier], labels: list[str], version: str, batch: int, most: int
    ) -> None:
        """`connect` gives a classifier that sends one request for each call."""
        self._connect, self.labels, self.version, self.batch, self.most = connect, labels, version, batch, most
        self._server: Classifier | None = None
        self.requests = 0

    def _open_store(self) -> sqlite3.Connection:
        folder = cache_root() / "answers" / self.version
        write_text(folder / STORE_MARK, "")
        store = sqlite3.connect(folder / "answers.sqlite", timeout=60)
        store.execute("create table if not exists answers (text_digest text primary key, logits text)")
        return store

    def logits(self, texts: Sequence[Fields]) -> np.ndarray:
        keys, query = {text: digest(text) for text in texts}, "select logits from answers where text_digest = ?"
        with closing(self._open_store()) as store:
            self._ask([text for text, key in keys.items() if not store.execute(query, [key]).fetchone()], store)
            rows = [json.loads(store.execute(query, [keys[text]]).fetchone()[0]) for text in texts]
        return np.reshape(rows, (len(texts), len(self.labels)))

    def _ask(self, texts: list[Fields], store: sqlite3.Connection) -> None:
        batches = [texts[start : start + self.batch] for start in range(0, len(texts), self.batch)]
        allowed, failure = batches[: self.most - self.requests], None
        self._server = server = self._server or self._connect()
        self.requests += len(allowed)
        pool = ThreadPoolExecutor(AT_ONCE)
        try:
            sent = {pool.submit(server.logits, batch): batch for batch in allowed}
            for answer in as_completed(sent):
                if not answer.cancelled() and not answer.exception():
                    with store:
                        rows = zip(map(digest, sent[answer]), map(json.dumps, answer.result().tolist()), strict=True)
                        store.executemany("insert or replace into answers values (?, ?)", rows)
                elif not failure:  # those under way are still paid for, so they are kept
                    failure = answer.exception()
                    for other in sent:
                        other.cancel()
        finally:
            pool.shutdown(cancel_futures=True)
        if failure:
            raise failure
        if len(allowed) < len(batches):
            raise InputError(
                f"Stopped at the cap of {self.most:,} requests. The answers are stored, so running it again goes on "
                "from here. --model-option max_requests=N raises the cap."
            )


class RemoteModel(LiveModel):
    classifier: RemoteClassifier

    def plan_for(self, texts: float) -> None:
        requests, most = math.ceil(texts / self.classifier.batch), self.classifier.most
        if requests > most:
            raise InputError(
                f"This takes about {requests:,} requests, and the cap is {most:,}. Nothing was sent. Use fewer rows, "
                "or raise it with --model-option max_requests=N."
            )
        if requests:
            note(f"This takes about {requests:,} requests, less what is stored. The cap is {most:,}.")


def remote_model(
    connect: Callable[[], Classifier], name: str, version: str | None, settings: object, batch: int, most: int
) -> RemoteModel:
    """`settings` are all else that decides the answers."""
    if not version:
        raise InputError(
            "Name the version of the model on the server, as in --model-option version=2027-01. Its answers are "
            "stored under that name, so give another whenever the model changes."
        )
    classifier = RemoteClassifier(connect, connect().labels, digest(name, version, settings), batch, most)
    return RemoteModel(classifier, f"{name} (version {version})")


@backends.register(
    "endpoint", accepts=lambda given: isinstance(given, str) and given.startswith(("http://", "https://"))
)
def endpoint(
    given: str,
    *,
    labels: Names,
    version: str | None = None,
    texts_key: str = "inputs",
    answers_key: str | None = None,
    batch: PositiveInt = 32,
    max_requests: PositiveInt = MAX_REQUESTS,
) -> RemoteModel:
    """A URL that takes a JSON list of texts, and answers each with probabilities, a class name or a dict."""
    url = checked_url(given, KEY_VARIABLE, "https://host/classify")

    def connect() -> Classifier:
        client = Client(url, KEY_VARIABLE)

        def call(texts: list[str | Fields]) -> object:
            client.require_success(reply := client.post({texts_key: texts}), "Check the url and texts_key")
            try:
                answers = json.loads(reply.text)
                return answers[answers_key] if answers_key else answers
            except ValueError, LookupError, TypeError:
                raise InputError(f"{url} answered {reply.quoted}. Check the url and answers_key.") from None

        return FunctionClassifier(Function(call, labels), batch)

    return remote_model(connect, url, version, [labels, texts_key, answers_key], batch, max_requests)
