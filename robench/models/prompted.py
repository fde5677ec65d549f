"""Classifiers made by a template: zero-shot inference, and prompted language models."""

import re
from collections.abc import Callable, Sequence

import numpy as np
from pydantic import PositiveInt

from robench.config.base import Names
from robench.data.labels import label_key
from robench.errors import InputError, listing
from robench.hashing import code_version, digest
from robench.models import Classifier
from robench.models.backends import ModelSource, Renamed, open_classifier
from robench.models.chat import Prompt, RemoteWriter, chat_url
from robench.models.checkpoints import Checkpoint, class_names, find_checkpoint
from robench.models.function import Function, FunctionClassifier
from robench.models.remote import MAX_REQUESTS, remote_model
from robench.registry import backends
from robench.text.words import Fields
lazy from robench.models.local_writer import LocalWriter
lazy from robench.models.runtime import Runtime

REPLY_TOKENS = 16


class _Scored:
    def __init__(self, labels: list[str], logits: Callable[[Sequence[Fields]], np.ndarray]) -> None:
        self.labels, self.logits = labels, logits


class Templated(ModelSource):
    has_gradients = False

    def __init__(
        self,
        name: str,
        checkpoint: Checkpoint,
        labels: list[str],
        settings: object,
        load: Callable[[Runtime], Callable[[Sequence[Fields]], np.ndarray]],
    ) -> None:
        self.name, self._labels, self._load = f"{name}:{checkpoint.name}", labels, load
        self.digest = self.identity = digest(name, checkpoint, labels, settings)

    @property
    def key(self) -> str:
        return digest(self.identity, code_version("models/prompted.py", "models/local_writer.py"))

    def class_names(self) -> list[str]:
        return self._labels

    def open(self, runtime: Runtime, outputs: Sequence[str], max_length: int | None = None) -> Classifier:
        return Renamed(_Scored(self._labels, self._load(runtime)), outputs)


def _words(labels: list[str], words: list[str]) -> list[str]:
    if len(labels) < 2 or len(set(words or labels)) != len(labels):
        raise InputError("Give two or more labels and, if you give words, another one for each label.")
    return words or labels


@backends.register("zero-shot")
def zero_shot(
    given: str,
    *,
    labels: Names,
    words: Names = [],  # noqa: B006
    template: str = "This example is {}.",
) -> Templated:
    """An inference model that picks the label whose sentence the text entails most, as transformers' pipeline does."""
    checkpoint, hypotheses = find_checkpoint(given), [template.replace("{}", word) for word in _words(labels, words)]
    entailment = next((name for name in map(label_key, class_names(checkpoint)) if name.startswith("entail")), None)
    if not entailment or "{}" not in template:
        raise InputError("Zero-shot needs a model with a class called entailment, and a template with {} in it.")

    def load(runtime: Runtime) -> Callable[[Sequence[Fields]], np.ndarray]:
        model = open_classifier(checkpoint, runtime)

        def logits(texts: Sequence[Fields]) -> np.ndarray:
            pairs = [(" ".join(fields), hypothesis) for fields in texts for hypothesis in hypotheses]
            return model.logits(pairs)[:, model.labels.index(entailment)].reshape(-1, len(labels))

        return logits

    return Templated("zero-shot", checkpoint, labels, hypotheses, load)


def _filled(template: str, fields: str | Fields) -> str:
    """In one pass, so that braces in a text stay text."""
    texts = [fields] if isinstance(fields, str) else fields
    if ("{text2}" in template) != (len(texts) == 2):
        raise InputError("The template needs {text2} for pairs, and only for them.")
    return re.sub(r"\{text(2?)\}", lambda place: texts[bool(place[1])], template)


def _label_in(reply: str, labels: list[str], words: list[str], otherwise: str | None) -> str:
    """The one whose word the reply opens with or, failing that, the only one whose word it has, if not denied."""
    pattern = "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
    found = [word.casefold() for word in re.findall(rf"(?i)(?<![\w-])(?:{pattern})(?![\w-])", reply)]
    rest = re.sub(rf"(?i){pattern}", "", reply)
    is_plain = len(set(found)) == 1 and not re.search(r"(?i)\b(not|no|neither|cannot)\b|n['’]t", rest)
    if is_plain or (found and re.match(rf"(?i)\W*(?:{pattern})\s*([^\w\s/-]|$)", reply)):
        return labels[[word.casefold() for word in words].index(found[0])]
    if otherwise:
        return otherwise
    raise InputError(
        f"The model replied {reply[:100]!r}, which is not one of {listing(words)}. Ask for one word in the template, "
        "or name the class for such replies with --model-option otherwise=CLASS."
    )


@backends.register("prompt")
def prompt(
    given: str,
    *,
    labels: Names,
    template: str,
    words: Names = [],  # noqa: B006
    url: str | None = None,
    version: str | None = None,
    otherwise: str | None = None,
    max_requests: PositiveInt = MAX_REQUESTS,
) -> ModelSource:
    """A language model that answers a template with a label's word: local, or at a chat-completions `url`."""
    answers = _words(labels, words)
    if "{text}" not in template:
        raise InputError("The template needs {text} where the text goes.")
    if otherwise and otherwise not in labels:
        raise InputError(f"otherwise must be one of {listing(labels)}.")
    if url:
        address = chat_url(url)

        def connect() -> Classifier:
            writer = RemoteWriter(address, given)

            def call(texts: list[str | Fields]) -> list[str]:
                replies = writer.write([Prompt((_filled(template, text),), REPLY_TOKENS) for text in texts])
                return [_label_in(reply, labels, answers, otherwise) for reply in replies]

            return FunctionClassifier(Function(call, labels))

        settings = [address, template, labels, answers, otherwise]
        return remote_model(connect, f"prompt:{given}", version, settings, 1, max_requests)
    checkpoint = find_checkpoint(given)

    def load(runtime: Runtime) -> Callable[[Sequence[Fields]], np.ndarray]:
        writer = LocalWriter(checkpoint, runtime)
        return lambda texts: writer.log_likelihoods([Prompt((_filled(template, text),), 0) for text in texts], answers)

    return Templated("prompt", checkpoint, labels, [template, answers], load)
