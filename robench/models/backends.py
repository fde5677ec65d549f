"""Where a classifier comes from. A back end names and hashes one without loading it, and opens it when it is due."""

import uuid
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from robench.data.labels import columns_by_class, label_key
from robench.errors import InputError
from robench.hashing import digest
from robench.models import Classifier, Differentiable
from robench.models.checkpoints import OWN_TYPE, Checkpoint, class_names, find_checkpoint
from robench.models.function import Function, FunctionClassifier
from robench.registry import backends, networks
from robench.text.words import Fields

if TYPE_CHECKING:
    from torch import nn

    from robench.models.runtime import Runtime


class ModelSource(ABC):
    name: str
    digest: str
    """Of its own files."""
    identity: str
    """Of all that decides its answers, in whichever version of robench."""
    has_gradients: bool

    @property
    def key(self) -> str:
        return self.identity

    @abstractmethod
    def class_names(self) -> list[str]:
        """Of its outputs, as it spells them."""

    @abstractmethod
    def open(self, runtime: "Runtime", outputs: Sequence[str], max_length: int | None = None) -> Classifier:
        """`outputs` has the suite's name for each of those."""


class SavedModel(ModelSource):
    """A network in a folder. These alone can be trained."""

    has_gradients = True

    def __init__(self, checkpoint: Checkpoint) -> None:
        self.checkpoint = checkpoint
        self.name = checkpoint.name
        self.digest = checkpoint.digest
        self.identity = checkpoint.key

    def class_names(self) -> list[str]:
        return class_names(self.checkpoint)

    def network(self) -> "nn.Module":
        from robench.models.loading import load_classifier_network

        return load_classifier_network(self.checkpoint)

    def open(self, runtime: "Runtime", outputs: Sequence[str], max_length: int | None = None) -> Classifier:
        from robench.models.gradients import classifier_of
        from robench.models.loading import load_tokenizer

        return classifier_of(self.network(), load_tokenizer(self.checkpoint), outputs, runtime, max_length)


class OwnModel(SavedModel):
    @property
    def key(self) -> str:
        return digest(self.identity, [network.bind({}) for network in networks.all().values()])

    def network(self) -> "nn.Module":
        from robench.models.networks import load_own_network

        return load_own_network(self.checkpoint)


class LiveModel(ModelSource):
    """A classifier in memory. Without a `version`, nothing shows that it is unchanged since last time."""

    def __init__(self, classifier: Classifier, name: str, code: str | None = None) -> None:
        self.classifier, self.name, self.has_gradients = classifier, name, isinstance(classifier, Differentiable)
        self.digest = self.identity = digest(getattr(classifier, "version", None) or uuid.uuid4().hex, code)

    def class_names(self) -> list[str]:
        return list(self.classifier.labels)

    def open(self, runtime: "Runtime", outputs: Sequence[str], max_length: int | None = None) -> Classifier:
        return self.classifier if list(outputs) == self.classifier.labels else _Renamed(self.classifier, outputs)


class _Renamed:
    def __init__(self, inner: Classifier, outputs: Sequence[str]) -> None:
        self._inner, self._columns, self.labels = inner, columns_by_class(outputs), list(dict.fromkeys(outputs))
        if len(self.labels) == len(outputs):  # with the same columns, it keeps its other abilities
            vars(self).update({name: getattr(inner, name) for name in dir(inner) if not hasattr(self, name)})

    def logits(self, texts: Sequence[Fields]) -> np.ndarray:
        logits = np.asarray(self._inner.logits(texts))
        return np.stack([logits[:, columns].max(1) for columns in self._columns], axis=1)


def _is_own(given: object) -> bool:
    return isinstance(given, Checkpoint) and given.config().get("model_type") == OWN_TYPE


@backends.register("transformers", accepts=lambda given: isinstance(given, Checkpoint) and not _is_own(given))
def transformers_model(given: Checkpoint | str) -> SavedModel:
    """A sequence classifier of transformers, or an adapter on one: a folder or a Hub id."""
    return SavedModel(given if isinstance(given, Checkpoint) else find_checkpoint(given))


@backends.register("robench", accepts=_is_own)
def own_model(given: Checkpoint | str) -> SavedModel:
    """The LSTM, CNN and masked networks that robench exports."""
    return OwnModel(given if isinstance(given, Checkpoint) else find_checkpoint(given))


@backends.register("function", accepts=lambda given: isinstance(given, Function))
def function(given: Function | str) -> LiveModel:
    """From Python: a function from texts to probabilities, class names or dicts."""
    if isinstance(given, str):
        raise InputError("A function is given from Python, as in robench.evaluate(function, ..., labels=[...]).")
    return LiveModel(FunctionClassifier(given), getattr(given.call, "__name__", "function"))


def find_model(given: object, tokenizer: str | None = None) -> ModelSource:
    """A classifier, something that a back end accepts, `BACKEND:REST`, a folder or a Hub id."""
    if isinstance(given, Classifier):
        return LiveModel(given, type(given).__name__)
    prefix, colon, rest = given.partition(":") if isinstance(given, str) else ("", "", "")
    backend = backends.all().get(prefix) if colon else None
    if not backend:
        backend = next((known for known in backends.all().values() if known.traits.accepts(given)), None)
        if not backend and isinstance(given, str):
            return find_model(find_checkpoint(given, tokenizer))
    if not backend:
        raise InputError(f"The model is a {type(given).__name__}. Give a name, a folder or a transformers model.")
    model = backend.function(rest if colon and prefix == backend.name else given)
    if isinstance(model, ModelSource):
        return model
    if not isinstance(model, Classifier):
        raise InputError(f"The backend {backend.name} must return an object with `labels` and `logits(texts)`.")
    return LiveModel(model, given if isinstance(given, str) else backend.name, backend.plugin_version)


def saved_model(checkpoint: Checkpoint) -> SavedModel:
    return own_model(checkpoint) if _is_own(checkpoint) else transformers_model(checkpoint)


def open_classifier(checkpoint: Checkpoint, runtime: "Runtime") -> Classifier:
    """With the checkpoint's own names for its classes."""
    return saved_model(checkpoint).open(runtime, [label_key(name) for name in class_names(checkpoint)])
