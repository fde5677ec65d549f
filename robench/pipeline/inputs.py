"""Find and check everything that a job will use, before any compute, and name all that is missing at once."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from robench import registry
from robench.config.base import Choice
from robench.config.suite import BaseRecipe, Suite, is_english
from robench.data.labels import name_model_labels
from robench.errors import InputError, Problems, listing, unknown
from robench.generators.parts import Recipe
from robench.generators.task import Limits
from robench.hashing import digest, file_digest
from robench.judges.inference import CLASSES
from robench.models.checkpoints import (
    ENCODERS,
    BlackBox,
    Checkpoint,
    VectorFile,
    class_names,
    core_type,
    find_checkpoint,
    share_weights,
)
from robench.pipeline.attacks import Generator, has_plugin_parts, models_of, plugin_parts_version, plugin_version
from robench.pipeline.judging import prepare_judge, require_classes
from robench.pipeline.methods import Entry, generator_title
from robench.pipeline.reviewed import Reviewed, load_reviewed
from robench.pipeline.sets import Sets, load_sets
from robench.text.language import check_language
from robench.text.lexicons import LEXICAL_NEEDS, lexicon
from robench.text.vectors import check_vectors

if TYPE_CHECKING:
    from robench.models.runtime import Runtime


@dataclass(frozen=True)
class Job:
    """What the user asked for."""

    suite: Suite
    preset: str
    changes: dict[str, object] = field(default_factory=dict)
    entries: Sequence[Entry] = ()
    only: Sequence[str] = ()
    validation_only: bool = False
    model: Checkpoint | BlackBox | None = None
    """In place of the suite's, where it has been found already."""

    @property
    def measured(self) -> list[str]:
        """The sets whose accuracy is recorded. The first is the one that is attacked and explained."""
        if self.validation_only:
            return ["validation"]
        if self.only:
            return list(dict.fromkeys(self.only))
        return list(
            dict.fromkeys([self.suite.main_set, *self.suite.tests, *["validation"] * bool(self.suite.validation)])
        )


class Inputs:
    def __init__(self, job: Job, device: "str | Runtime" = "auto", precision: str = "fp32") -> None:
        """`device` is a name, or the runtime of the workers that will do the job."""
        self.job, self.suite = job, job.suite
        self.checkpoints: dict[str, Checkpoint] = {}
        self.reviewed: dict[str, Reviewed] = {}
        self._generators: dict[str, Generator] = {}
        self._victim: Checkpoint | None = None
        problems = Problems()
        self.sets: Sets = load_sets(self.suite, self._wanted_sets(), problems)
        with problems.noting():
            from robench.models.runtime import Runtime

            self.runtime = Runtime.choose(device, precision) if isinstance(device, str) else device
        with problems.noting():
            self.start, self.labels = self._find_model()
            self._victim = self.start if isinstance(self.start, Checkpoint) else None
        choices = [*self.suite.attacks, *(entry.method.generator for entry in job.entries)]
        for choice in filter(
            None, [*choices, self.suite.agreement.substitutions if self.suite.agreement.rows else None]
        ):
            self._prepare(choice, problems)
        self.explainers: list[Choice] = []
        with problems.noting():
            if self.suite.agreement.rows:
                self.explainers = [self._check_explainer(each) for each in self.suite.agreement.explainers]
        for entry in job.entries:
            with problems.noting():
                self._check_method(entry)
        self.judge = None
        with problems.noting("The judge (--set judge=none does without)"):
            if self.suite.attacks:
                self.judge = prepare_judge(self.suite, self.checkpoint, self._involved())
        problems.raise_any()
        self._check_language()

    def _check_language(self) -> None:
        suite, recipes = self.suite, [generator.recipe for generator in self._generators.values()]
        if not recipes or not suite.check_language:
            return
        needs_english = any(recipe.needs & {*LEXICAL_NEEDS, "english"} for recipe in recipes)
        needs_english |= bool(
            self.judge and self.judge.model and "model" not in (suite.judge or self.judge.choice).parameters
        )
        for name in {self.job.measured[0], "train"}.intersection(self.sets.drawn):
            texts = [" ".join(example.fields) for example in self.sets.drawn[name].examples]
            check_language(texts, name, needs_english and is_english(suite.language))

    def _involved(self) -> list[Checkpoint]:
        consulted = (model for each in self._generators.values() for model in each.models.values())
        return list(filter(None, [self._victim, *consulted]))

    def _require_type(self, user: str, types: Sequence[str]) -> None:
        recipe = None if self.suite.model else self.suite.base
        if recipe and recipe.reads_vectors:
            found: str | None = recipe.network
        else:
            found = core_type(self._victim.config()) if self._victim else None
        if found and found not in types:
            raise InputError(f"{user} does not work with a model of the type {found!r}, only with {listing(types)}.")

    def _checker(self, name: str) -> Checkpoint:
        checker = self.checkpoint(name)
        if self._victim and share_weights(checker, self._victim):
            raise InputError(f"The checker {name} is the victim, and would refuse every flip. Set checker to another.")
        require_classes(checker, CLASSES, "The checker")
        return checker

    def _wanted_sets(self) -> set[str]:
        job, sources = self.job, self.suite.sources
        for name in job.measured:
            if name == "validation" and name not in sources:
                raise InputError(f"The suite {self.suite.name} has no validation set.")
            if name == "train" or name not in sources:
                raise unknown("test set", name, self.suite.tests)
        if (self.suite.attacks or self.suite.agreement.rows) and (
            sources[job.measured[0]].fold or sources[job.measured[0]].among
        ):
            raise InputError(f"{job.measured[0]} has other classes than the model, so it cannot be attacked.")
        if not self.suite.model or any(entry.needs for entry in job.entries):
            if not self.suite.train:
                raise InputError(f"The suite {self.suite.name} has no train set. Add one, or use `robench evaluate`.")
            return set(sources)  # every held-out row is kept out of training
        tests = [] if job.only else self.suite.tests
        return {*job.measured, *tests, *["validation"] * self.suite.check_labels}

    def checkpoint(self, name: str) -> Checkpoint:
        if name not in self.checkpoints:
            self.checkpoints[name] = find_checkpoint(name)
        return self.checkpoints[name]

    def _find_model(self) -> tuple[Checkpoint | BlackBox | VectorFile, list[str]]:
        """The base model, or the start of its recipe, and its classes in its own order."""
        suite = self.suite
        if not suite.model:
            assert suite.base
            return self._find_start(suite.base), suite.labels
        model = self.job.model or find_checkpoint(suite.model, suite.tokenizer)
        own = model.labels if isinstance(model, BlackBox) else class_names(model)
        labels = name_model_labels(own, suite.model_labels)
        if set(labels) != set(suite.labels):
            raise InputError(
                f"The model's classes are {listing(labels)}, but the suite's are {listing(suite.labels)}. "
                "If only the names differ, give --model-labels OLD=NEW,... (model_labels in a suite file)."
            )
        return model, labels

    def _find_start(self, recipe: BaseRecipe) -> Checkpoint | VectorFile:
        path = Path(recipe.start).expanduser()
        if recipe.reads_vectors:
            if recipe.layers:
                raise InputError(f"base.layers is for an encoder, and the network is {recipe.network}. Set it to null.")
            if path.is_file():
                return VectorFile(path.name, check_vectors(path), digest(file_digest(path)))
            return self.checkpoint(recipe.start)
        self._victim = start = self.checkpoint(recipe.start)
        if recipe.layers or recipe.network == "bilstm-head":
            self._require_type("base.layers or a bilstm-head", ENCODERS)
        depth = start.config().get("num_hidden_layers") or start.config().get("n_layers")
        if recipe.layers and depth and recipe.layers > depth:
            raise InputError(f"base.layers is {recipe.layers}, but {start.name} has {depth}.")
        return start

    def generator(self, choice: Choice) -> Generator:
        return self._generators[digest(choice.resolved(registry.generators))]

    def _prepare(self, choice: Choice, problems: Problems) -> None:
        suite, recipe = self.suite, None
        with problems.noting():
            choice = choice.resolved(registry.generators)
            recipe = self._check_recipe(choice)
            limits = Limits(suite.editable_fields, suite.edit.max_share, suite.edit.max_queries)
        if not recipe or digest(choice) in self._generators:
            return
        found: dict[str, Checkpoint] = {}
        resources = {path.name: file_digest(path) for part in recipe.parts for path in part.files}
        for role, name in models_of(recipe, suite).items():
            with problems.noting():
                found[role] = self._checker(name) if role == "checker" else self.checkpoint(name)
        with problems.noting():
            if recipe.needs & LEXICAL_NEEDS:
                resources[suite.lexicon] = lexicon(suite.lexicon).require(recipe.needs)
        versions = [
            plugin_version(registry.generators, choice),
            plugin_version(registry.explainers, recipe.search.explainer),
        ]
        if any(versions) or choice.name == "recipe":
            # Nothing says what a plugin does with a path, so all of it counts.
            paths = [] if choice.name == "recipe" and not has_plugin_parts() else [choice]
            resources["plugins"] = digest(versions, plugin_parts_version(), *paths)
        if not problems.messages:
            self._generators[digest(choice)] = Generator(
                generator_title(choice),
                choice,
                recipe,
                limits,
                suite.lexicon,
                found,
                resources,
            )

    def _check_recipe(self, choice: Choice) -> Recipe:
        recipe, title = choice.call(registry.generators), generator_title(choice)
        if not isinstance(recipe, Recipe):
            raise InputError(f"The generator {title} must return a robench.generators.Recipe.")
        if recipe.needs & {*LEXICAL_NEEDS, "english"} and not is_english(self.suite.language):
            raise InputError(
                f"{title} knows only English, and the language is {self.suite.language!r}. "
                "Use guided-multilingual or typos, or a recipe of your own without the English constraints."
            )
        if "gradients" in recipe.needs and isinstance(self.job.model, BlackBox):
            raise InputError(f"{title} needs gradients, which a function has none of. Use bae, pwws or deepwordbug.")
        if recipe.search.explainer:
            self._check_explainer(recipe.search.explainer)
        return recipe

    def _check_explainer(self, choice: Choice) -> Choice:
        traits = registry.explainers[choice.name].traits
        if isinstance(self.job.model, BlackBox) and traits.get("gradients", True):
            raise InputError("A function can be explained by lime alone. Use that, or set agreement.rows to 0.")
        if traits.get("encoders_only"):
            self._require_type(f"The explainer {choice.name}", ENCODERS)
        if "package" in traits and not find_spec(traits["package"]):
            raise InputError(f"The explainer {choice.name} is not installed. Run `pip install {choice.name}`.")
        if len(self.suite.fields) > 1 and not traits.get("pairs", True):
            raise InputError(f"The explainer {choice.name} works on single texts only. Use integrated-gradients.")
        return choice.resolved(registry.explainers)

    def _check_method(self, entry: Entry) -> None:
        method = entry.method
        if entry.needs and isinstance(self.job.model, BlackBox):
            raise InputError("A function cannot be trained. Give a transformers model.")
        if registry.trainers[method.trainer.name].traits.get("word_masks"):
            self._require_type(f"The trainer {method.trainer.name}", (*ENCODERS, "lstm", "cnn"))
        if method.reviewed and method.reviewed not in self.reviewed:
            self.reviewed[method.reviewed] = load_reviewed(method.reviewed, self.suite, self.sets)
        if not method.sampler:
            return
        if "embeddings" in registry.samplers[method.sampler.name].traits.get("needs", []):
            self.checkpoint(self.suite.encoder)
        if (pool := self.sets.drawn.get("train")) and method.sample * method.rounds > len(pool):
            raise InputError(
                f"The method samples {method.sample * method.rounds} rows, but the pool has {len(pool)}. "
                "Lower it with --set sample=N, or raise train.limit."
            )
