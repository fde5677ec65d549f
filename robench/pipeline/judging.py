"""A judge made ready to run, with a model that is neither the victim nor one that a generator consulted."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from robench import registry
from robench.config.base import Choice, portable
from robench.config.suite import Suite, is_english
from robench.data.labels import label_key
from robench.errors import InputError, listing
from robench.hashing import digest
from robench.judges import Judge
from robench.judges.inference import CLASSES, MODELS
from robench.models.checkpoints import Checkpoint, class_names, share_weights
from robench.pipeline.attacks import plugin_version


@dataclass(frozen=True)
class ReadyJudge:
    choice: Choice
    judge: Judge
    model: Checkpoint | None
    fluency_lm: Checkpoint | None

    @property
    def key(self) -> str:
        choice = self.choice if self.is_plugin else portable(self.choice)  # a built-in one's model counts by content
        return digest(choice, self.model, self.fluency_lm, plugin_version(registry.judges, self.choice))

    @property
    def is_plugin(self) -> bool:
        return registry.judges[self.choice.name].is_plugin

    def describe(self) -> dict[str, Any]:
        models = {"model": self.model, "fluency_lm": self.fluency_lm}
        return {
            "name": self.choice.name,
            **{role: each and each.name for role, each in models.items()},
            "digest": self.key,
        }


def require_classes(model: Checkpoint, wanted: Sequence[str], user: str) -> None:
    classes = [label_key(name) for name in class_names(model)]
    if not set(wanted) <= set(classes):
        raise InputError(f"{user} needs the classes {listing(wanted)}, and {model.name} has {listing(classes)}.")


def _is_inference(suite: Suite) -> bool:
    return len(suite.fields) == 2 and set(suite.labels) == set(CLASSES)


def chosen_judge(suite: Suite) -> Choice | None:
    """What `auto` means for this suite. The default model knows only English."""
    if not suite.judge or suite.judge.name != "auto":
        return suite.judge
    if not is_english(suite.language) and not suite.judge.parameters:
        return None
    return Choice(name="nli" if _is_inference(suite) else "entailment", **suite.judge.parameters)


def prepare_judge(suite: Suite, find: Callable[[str], Checkpoint], involved: Sequence[Checkpoint]) -> ReadyJudge | None:
    """`involved` holds the victim and every model that a generator consults."""
    if not (asked := chosen_judge(suite)):
        return None
    choice = asked.resolved(registry.judges)
    judge = choice.call(registry.judges)
    if not isinstance(judge, Judge):
        raise InputError(f"The judge {choice.name} must return a robench.judges.Judge.")
    if judge.for_inference and not _is_inference(suite):
        raise InputError(f"The judge {choice.name} needs pairs labelled {listing(CLASSES)}. Use judge=entailment.")
    model = None
    if judge.model:
        names = MODELS if judge.model == MODELS[0] and "model" not in asked.parameters else [judge.model]
        model = next((own for own in map(find, names) if not any(share_weights(own, each) for each in involved)), None)
        if not model:
            raise InputError(
                f"The judge's model {judge.model} is the victim, or one that a generator consults, so its verdicts "
                "would mean nothing. Give another with --set judge.model=NAME."
            )
        require_classes(model, judge.classes, f"The judge {choice.name}")
    return ReadyJudge(choice, judge, model, find(suite.fluency_lm) if suite.fluency_lm else None)
