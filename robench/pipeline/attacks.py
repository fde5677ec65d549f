"""A generator made ready to run: its recipe, its limits, and the resources that it needs."""

from dataclasses import dataclass
from typing import Any

from robench import registry
from robench.config.base import Choice, portable
from robench.config.suite import Suite
from robench.generators.parts import Recipe
from robench.generators.task import Limits
from robench.hashing import digest
from robench.models.checkpoints import Checkpoint
from robench.text.lexicons import lexicon


@dataclass(frozen=True)
class Generator:
    title: str
    choice: Choice
    """With every parameter filled in."""
    recipe: Recipe
    limits: Limits
    lexicon_name: str
    models: dict[str, Checkpoint]
    """Those that it consults, by role."""
    resources: dict[str, str]
    """Digests of the lexicon, the files and the plugin code that it uses."""

    @property
    def key(self) -> str:
        models = dict(self.models)
        masked_lm, encoder = models.pop("masked_lm", None), models.pop("encoder", None)
        return digest(portable(self.choice), self.limits, masked_lm, encoder, {**self.resources, **models})

    @property
    def substitutes(self) -> list[str]:
        stand_ins = lexicon(self.lexicon_name).substitutes
        return [*self.recipe.substitutes, *(text for need, text in stand_ins.items() if need in self.recipe.needs)]

    def describe(self) -> dict[str, Any]:
        return {
            **portable(self.choice),
            **{role: {"name": model.name, "digest": model.key} for role, model in self.models.items()},
            "resources": self.resources,
            "candidates_from": self.recipe.sources,
        }


def models_of(recipe: Recipe, suite: Suite) -> dict[str, str]:
    """The names of the checkpoints that a recipe consults, by role."""
    named = {"masked-lm": suite.masked_lm, "encoder": suite.encoder, "checker": suite.checker}
    writer = recipe.search.writer
    return {need.replace("-", "_"): name for need, name in named.items() if need in recipe.needs} | (
        {"writer": writer.model} if writer and not writer.url else {}
    )


def plugin_version(kind: registry.Registry, choice: Choice | None) -> str | None:
    """The digest of a component's source, if it is not robench's own."""
    component = kind[choice.name] if choice else None
    return component.version if component and component.is_plugin else None


def _plugin_parts() -> list[str]:
    kinds = (registry.proposers, registry.constraints, registry.searches)
    return sorted(part.version for kind in kinds for part in kind.all().values() if part.is_plugin)


def has_plugin_parts() -> bool:
    return bool(_plugin_parts())


def plugin_parts_version() -> str:
    """A recipe may be built of any registered part, so the source of all that are plugins counts."""
    return digest(_plugin_parts())
