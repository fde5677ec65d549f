"""Where a classifier comes from. A back end names and hashes one without loading it, and opens it when it is due."""

import uuid
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import Field
lazy from scipy.special import softmax
lazy from torch import nn

from robench.data.labels import columns_by_class, label_key
from robench.data.table import as_text
from robench.errors import InputError
from robench.hashing import digest
from robench.models import Classifier, Differentiable
from robench.models.checkpoints import OWN_TYPE, Checkpoint, class_names, find_checkpoint
from robench.models.function import Function, FunctionClassifier
from robench.models.one_output import OneOutput
from robench.models.source import ModelSource
from robench.registry import Component, backends, networks
from robench.text.words import Fields
from robench.traits import BackendTraits
lazy from robench.models.gradients import classifier_of
lazy from robench.models.loading import load_classifier_network, load_tokenizer
lazy from robench.models.networks import load_own_network
lazy from robench.models.runtime import Runtime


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

    def network(self) -> nn.Module:
        return load_classifier_network(self.checkpoint)

    def open(self, runtime: Runtime, outputs: Sequence[str], max_length: int | None = None) -> Classifier:
        return classifier_of(self.network(), load_tokenizer(self.checkpoint), outputs, runtime, max_length)


class OwnModel(SavedModel):
    @property
    def key(self) -> str:
        return digest(self.identity, [network.bind({}) for network in networks.all().values()])

    def network(self) -> nn.Module:
        return load_own_network(self.checkpoint)


class LiveModel(ModelSource):
    """A classifier in memory. Without a `version`, nothing shows that it is unchanged since last time."""

    def __init__(self, classifier: Classifier, name: str, code: str | None = None) -> None:
        self.classifier, self.name, self.has_gradients = classifier, name, isinstance(classifier, Differentiable)
        self.digest = self.identity = digest(getattr(classifier, "version", None) or uuid.uuid4().hex, code)

    def class_names(self) -> list[str]:
        return list(self.classifier.labels)

    def open(self, runtime: Runtime, outputs: Sequence[str], max_length: int | None = None) -> Classifier:
        return self.classifier if list(outputs) == self.classifier.labels else Renamed(self.classifier, outputs)


class Renamed:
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
def transformers_model(
    given: Checkpoint | str, *, output: str | None = None, threshold: Annotated[float, Field(gt=0, lt=1)] | None = None
) -> ModelSource:
    """A sequence classifier of transformers, or an adapter on one: a folder or a Hub id. Or one output of it."""
    checkpoint = given if isinstance(given, Checkpoint) else find_checkpoint(given)
    return OneOutput(checkpoint, output, threshold or 0.5) if output or threshold else SavedModel(checkpoint)


@backends.register("robench", accepts=_is_own)
def own_model(given: Checkpoint | str) -> SavedModel:
    """The LSTM, CNN and masked networks that robench exports."""
    return OwnModel(given if isinstance(given, Checkpoint) else find_checkpoint(given))


@backends.register("function", accepts=lambda given: isinstance(given, Function))
def function(given: Function | str) -> LiveModel:
    """A function from texts to probabilities, class names or dicts: `module:function`, or itself from Python."""
    if isinstance(given, str):
        raise InputError("Give a function as --model module:function, with --labels.")
    return LiveModel(FunctionClassifier(given), getattr(given.call, "__name__", "function"))


@backends.register("scikit-learn", accepts=lambda given: hasattr(given, "predict") and hasattr(given, "get_params"))
def estimator(given: Any) -> LiveModel:
    """A fitted pipeline that takes texts: `module:name`, or itself from Python."""
    if not hasattr(given, "classes_"):
        raise InputError("Give a scikit-learn classifier that has been fitted, as --model module:name.")

    def call(texts: list[str | Fields]) -> object:
        if hasattr(given, "predict_proba"):
            return given.predict_proba(texts)
        winners = np.searchsorted(given.classes_, given.predict(texts))
        scores = given.decision_function(texts) if hasattr(given, "decision_function") else np.empty(0)
        scores = np.stack([np.zeros_like(scores), scores], axis=1) if scores.ndim == 1 else scores
        # Scores for pairs of classes, or votes, need not peak at the class that it predicts.
        agree = scores.shape == (len(texts), len(given.classes_)) and (scores.argmax(axis=1) == winners).all()
        return softmax(scores, axis=1) if agree else np.eye(len(given.classes_))[winners]

    labels = [as_text(name) for name in given.classes_.tolist()]
    return LiveModel(FunctionClassifier(Function(call, labels), batch=4096), type(given).__name__)


def _backend_of(given: object) -> Component[BackendTraits] | None:
    prefix, colon, _ = given.partition(":") if isinstance(given, str) else ("", "", "")
    accepting = (known for known in backends.all().values() if known.traits.accepts(given))
    return (backends.all().get(prefix) if colon else None) or next(accepting, None)


def takes_labels(given: object) -> bool:
    """Whether its back end must be told the classes."""
    return bool((backend := _backend_of(given)) and backend.declares("labels"))


def find_model(given: object, tokenizer: str | None = None, options: Mapping[str, object] | None = None) -> ModelSource:
    """A classifier, something that a back end accepts, `BACKEND:REST`, a folder or a Hub id."""
    if isinstance(given, Classifier):
        return LiveModel(given, type(given).__name__)
    if not (backend := _backend_of(given)):
        if isinstance(given, str):
            return find_model(find_checkpoint(given, tokenizer), None, options)
        raise InputError(f"The model is a {type(given).__name__}. Give a name, a folder or a transformers model.")
    model = backend.bind(options or {})(given.removeprefix(f"{backend.name}:") if isinstance(given, str) else given)
    if isinstance(model, ModelSource):
        return model
    if not isinstance(model, Classifier):
        raise InputError(f"The backend {backend.name} must return an object with `labels` and `logits(texts)`.")
    return LiveModel(
        model,
        given if isinstance(given, str) else backend.name,
        digest(backend.plugin_version, options) if options else backend.plugin_version,
    )


def saved_model(checkpoint: Checkpoint) -> SavedModel:
    return own_model(checkpoint) if _is_own(checkpoint) else SavedModel(checkpoint)


def open_classifier(checkpoint: Checkpoint, runtime: Runtime) -> Classifier:
    """With the checkpoint's own names for its classes."""
    return saved_model(checkpoint).open(runtime, [label_key(name) for name in class_names(checkpoint)])
