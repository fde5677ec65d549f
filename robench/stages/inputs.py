"""Find and check everything that a job will use, before any compute."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Self

from robench import registry
from robench.config.base import Choice
from robench.config.method import Method
from robench.config.suite import BaseRecipe, Suite, is_english
from robench.data.draws import draw
from robench.data.labels import name_model_labels
from robench.data.rows import Rows
from robench.data.sets import drawn, load_extra, load_sets
from robench.engine.stage import Model
from robench.errors import InputError, Problems, listing, unknown
from robench.generators.parts import Recipe
from robench.generators.task import Limits
from robench.hashing import digest, file_digest
from robench.judges.inference import CLASSES
from robench.models.backends import ModelSource, SavedModel, find_model
from robench.models.checkpoints import ENCODERS, Checkpoint, VectorFile, core_type, find_checkpoint, share_weights
from robench.perturbations.neighbourhood import edits_version
from robench.registry import Bound
from robench.stages.generate import Generator, for_training, in_suite, models_of
from robench.stages.judge import ReadyJudge, prepare_judge, require_classes
from robench.stages.reviewed import Reviewed, load_reviewed
from robench.stages.train import Train, Untrained
from robench.text.language import check_language
from robench.text.lexicons import LEXICAL_NEEDS, lexicon
from robench.text.vectors import check_vectors
from robench.traits import ExplainerTraits, TrainerTraits

_PARTS_OF_RECIPES = (registry.proposers, registry.constraints, registry.searches, registry.perturbations)


@dataclass(frozen=True)
class Job:
    """What is to be measured."""

    suite: Suite
    only: Sequence[str] = ()
    validation_only: bool = False
    model: ModelSource | None = None
    """In place of the suite's, where it has been found already."""

    @property
    def measured(self) -> list[str]:
        """The sets whose accuracy is recorded. The first is the one that is attacked and explained."""
        if self.validation_only:
            return ["validation"]
        every = [self.suite.main_set, *self.suite.tests, *(["validation"] if self.suite.validation else [])]
        return list(dict.fromkeys(self.only or every))


def _needs_english(recipe: Recipe) -> bool:
    return bool(recipe.needs & {*LEXICAL_NEEDS, "english"})


class Inputs:
    """The rows, models and generators that stages are planned from. What is missing goes to `problems`."""

    def __init__(self, job: Job, problems: Problems, trains: bool = False, methods: Sequence[Method] = ()) -> None:
        self.job, self.suite = job, job.suite
        generators = [method.generator for method in methods if method.generator]
        self._extra: dict[str, Rows] = {}
        self._checkpoints: dict[str, Checkpoint] = {}
        self._reviewed: dict[str, Reviewed] = {}
        self._generators: dict[str, Generator] = {}
        self._victim: Checkpoint | None = None
        self._pool: Rows | None = None
        self._pools: dict[int, Rows] = {}
        self.sets = load_sets(self.suite, self._wanted_sets(trains), problems, job.measured[0])
        self.main, self.main_source = job.measured[0], job.suite.sources[job.measured[0]]
        self._fixed_rows: dict[int, Rows] = {}
        self.model: ModelSource | None = None
        """The suite's own, unless it has a base recipe."""
        with problems.noting():
            self._find_model()
        substitutions = [self.suite.agreement.substitutions] if self.suite.agreement.rows else []
        for choice in [*self.suite.attacks, *map(for_training, generators), *substitutions]:
            self._prepare(choice, problems)
        with problems.noting():
            for choice in self.suite.agreement.explainers if self.suite.agreement.rows else []:
                self._check_explainer(choice.bind(registry.explainers))
        self.judge: ReadyJudge | None = None
        with problems.noting("The judge (--set judge=none does without)"):
            judged = [method.generator for method in methods if method.generator and method.edit_labels == "judged"]
            if not all(generator.recipe.keeps_label for generator in [*self.attacks, *self._ready(judged)]):
                consulted = [model for generator in self._generators.values() for model in generator.models.values()]
                recipes, involved = (
                    [attack.recipe for attack in self.attacks],
                    [*filter(None, [self._victim]), *consulted],
                )
                self.judge = prepare_judge(self.suite, recipes, self.checkpoint, involved)
        with problems.noting():
            self._check_language()

    @classmethod
    def checked(cls, job: Job) -> Self:
        inputs = cls(job, problems := Problems())
        problems.raise_any()
        return inputs

    def _wanted_sets(self, trains: bool) -> set[str]:
        job, sources = self.job, self.suite.sources
        for name in job.measured:
            if name == "validation" and name not in sources:
                raise InputError(f"The suite {self.suite.name} has no validation set.")
            if name == "train" or name not in sources:
                raise unknown("test set", name, self.suite.tests)
        main = sources[job.measured[0]]
        if (self.suite.attacks or self.suite.agreement.rows) and (main.fold or main.among):
            raise InputError(f"{job.measured[0]} has other classes than the model, so it cannot be attacked.")
        if not self.suite.model or trains:
            if not self.suite.train:
                raise InputError(f"The suite {self.suite.name} has no train set. Add one, or use `robench evaluate`.")
            return set(sources)  # every held-out row is kept out of training
        return {
            *job.measured,
            *([] if job.only else self.suite.tests),
            *(["validation"] if self.suite.check_labels else []),
        }

    def _find_model(self) -> None:
        suite = self.suite
        if not suite.model:
            assert suite.base
            self._start, self._outputs = self._find_start(suite.base), suite.labels
            return
        self.model = self.job.model or find_model(suite.model, suite.tokenizer, suite.model_options)
        self._victim = self.model.checkpoint if isinstance(self.model, SavedModel) else None
        self._outputs = name_model_labels(self.model.class_names(), suite.model_labels)
        if set(self._outputs) != set(suite.labels):
            raise InputError(
                f"The model's classes are {listing(self._outputs)}, but the suite's are {listing(suite.labels)}. "
                "If only the names differ, give --model-labels OLD=NEW,... (model_labels in a suite file)."
            )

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
            self.require_type("base.layers or a bilstm-head", ENCODERS)
        depth = start.config().get("num_hidden_layers") or start.config().get("n_layers")
        if recipe.layers and depth and recipe.layers > depth:
            raise InputError(f"base.layers is {recipe.layers}, but {start.name} has {depth}.")
        return start

    def require_type(self, user: str, types: Sequence[str]) -> None:
        recipe = None if self.suite.model else self.suite.base
        kind = recipe.network if recipe and recipe.reads_vectors else self._victim and core_type(self._victim.config())
        if kind and kind not in types:
            raise InputError(f"{user} does not work with a model of the type {kind!r}, only with {listing(types)}.")

    def checkpoint(self, name: str) -> Checkpoint:
        if name not in self._checkpoints:
            self._checkpoints[name] = find_checkpoint(name)
        return self._checkpoints[name]

    def reviewed(self, file: str) -> Reviewed:
        if file not in self._reviewed:
            self._reviewed[file] = load_reviewed(file, self.suite, self.sets)
        return self._reviewed[file]

    def generator(self, choice: Choice) -> Generator:
        return self._generators[choice.bind(registry.generators).identity]

    @property
    def attacks(self) -> list[Generator]:
        return self._ready(self.suite.attacks)

    def _ready(self, choices: Sequence[Choice]) -> list[Generator]:
        return list(filter(None, (self._generators.get(one.bind(registry.generators).identity) for one in choices)))

    def extra(self, name: str) -> Rows:
        if name not in self._extra:
            self._extra[name] = load_extra(self.suite, name, self.sets)
        return self._extra[name]

    @cached_property
    def relabeller(self) -> Model:
        source = find_model(self.suite.relabeller)
        outputs = name_model_labels(source.class_names(), {})
        if set(outputs) != set(self.suite.labels):
            raise InputError(f"The relabeller has the classes {listing(outputs)}, not {listing(self.suite.labels)}.")
        return Model(source, outputs, None)

    def attacked_rows(self, attack: Generator) -> Rows:
        if attack.recipe.keeps_label:
            return self.fixed_rows(self.suite.attack.rows or self.suite.attacked_rows or 1000)
        return self.fixed_rows(self.suite.attacked_rows or 200)

    def _prepare(self, choice: Choice, problems: Problems) -> None:
        suite, recipe = self.suite, None
        with problems.noting():
            identity, registered = choice.bind(registry.generators).identity, registry.generators
            title = choice.title if choice.name == "recipe" else choice.resolved(registered).brief(registered).title
            choice = in_suite(choice, suite).resolved(registered)
            bound, limits = (
                choice.bind(registered),
                Limits(suite.editable_fields, suite.edit.max_share, suite.edit.max_queries),
            )
            recipe = self._checked(bound(), title)
        if not recipe or identity in self._generators:
            return
        models: dict[str, Checkpoint] = {}
        resources = {path.name: file_digest(path) for part in recipe.parts for path in part.files}
        for role, name in models_of(recipe, suite).items():
            with problems.noting():
                models[role] = self._checker(name) if role == "checker" else self.checkpoint(name)
        with problems.noting():
            if recipe.needs & LEXICAL_NEEDS:
                resources[suite.lexicon] = lexicon(suite.lexicon).require(recipe.needs)
        if recipe.keeps_label:
            resources["edits"] = edits_version(recipe.search.families)
        versions = [part and part.component.plugin_version for part in (bound, recipe.search.explainer)]
        if any(versions) or choice.name == "recipe":
            # A recipe may be built of any registered part, and nothing says what a plugin does with a path.
            parts = sorted(
                filter(None, (part.plugin_version for kind in _PARTS_OF_RECIPES for part in kind.all().values()))
            )
            resources["plugins"] = digest(versions, digest(parts), *([choice] if parts or any(versions) else []))
        self._generators[identity] = Generator(title, choice, recipe, limits, suite.lexicon, models, resources)

    def _checked(self, recipe: object, title: str) -> Recipe:
        if not isinstance(recipe, Recipe):
            raise InputError(f"The generator {title} must return a robench.generators.Recipe.")
        if _needs_english(recipe) and not is_english(self.suite.language):
            raise InputError(
                f"{title} knows only English, and the language is {self.suite.language!r}. "
                "Use standard or guided-multilingual, or a recipe of your own without the English constraints."
            )
        if "gradients" in recipe.needs and self.model and not self.model.has_gradients:
            raise InputError(
                f"{title} needs gradients, which {self.model.name} has none of. Use bae, pwws or deepwordbug."
            )
        if recipe.search.explainer:
            self._check_explainer(recipe.search.explainer)
        return recipe

    def _checker(self, name: str) -> Checkpoint:
        checker = self.checkpoint(name)
        if self._victim and share_weights(checker, self._victim):
            raise InputError(f"The checker {name} is the victim, and would refuse every flip. Set checker to another.")
        require_classes(checker, CLASSES, "The checker")
        return checker

    def _check_explainer(self, explainer: Bound[ExplainerTraits]) -> None:
        name, traits = explainer.name, explainer.traits
        if traits.gradients and self.model and not self.model.has_gradients:
            raise InputError(f"{self.model.name} has no gradients. Use the explainer lime, or set agreement.rows to 0.")
        if traits.encoders_only:
            self.require_type(f"The explainer {name}", ENCODERS)
        if traits.package and not find_spec(traits.package):
            raise InputError(f"The explainer {name} is not installed. Run `pip install {name}`.")
        if len(self.suite.fields) > 1 and not traits.pairs:
            raise InputError(f"The explainer {name} works on single texts only. Use integrated-gradients.")

    def _check_language(self) -> None:
        suite, recipes = self.suite, [generator.recipe for generator in self._generators.values()]
        has_default_judge = self.judge and self.judge.model and suite.judge and "model" not in suite.judge.parameters
        must_be_english = is_english(suite.language) and bool(has_default_judge or any(map(_needs_english, recipes)))
        for name in (self.main, "train"):
            if recipes and suite.check_language and name in self.sets.drawn:
                check_language([" ".join(row.fields) for row in self.sets.drawn[name].examples], name, must_be_english)

    @cached_property
    def untrained(self) -> Untrained:
        suite, recipe = self.suite, self.suite.base
        assert recipe and suite.train
        rows = self.pool if recipe.rows == "pool" else draw(self.sets.whole["train"], recipe.rows, suite.train, "base")
        return Untrained(self._start, recipe.network, recipe.layers, rows, self._outputs, suite.max_length)

    def by_recipe(
        self,
        title: str,
        trainer: Bound[TrainerTraits] | None = None,
        stage: type[Train] = Train,
        stop: int | None = None,
    ) -> Model:
        """A model that is trained once by the suite's base recipe, and kept."""
        assert self.suite.base
        return stage(
            title=f"Training {title} from {self._start.name}, once",
            is_base=True,
            start=self.untrained,
            pool=self.untrained.rows,
            trainer=trainer or registry.trainers["plain"].bind({}),
            training=self.suite.base.training,
            stream="base",
            stop=stop,
        ).model

    @cached_property
    def base(self) -> Model:
        return (
            Model(self.model, self._outputs, self.suite.max_length) if self.model else self.by_recipe("the base model")
        )

    @property
    def pool(self) -> Rows:
        return self._pool or self.sets.drawn["train"]

    def for_seed(self, seed: int | None) -> Inputs:
        """With that seed's pool, unless the base model was trained on the pool itself."""
        suite, seeded = self.suite, copy(self)
        if seed and suite.train and suite.pool_by_seed and (suite.model or not suite.base or suite.base.rows != "pool"):
            if seed not in self._pools:
                self._pools[seed] = drawn(
                    self.sets.whole["train"], suite.train.limit, suite.train, suite, f"pool {seed}"
                )
            seeded._pool = self._pools[seed]
        return seeded

    def fixed_rows(self, size: int) -> Rows:
        """Of the main set: the same for every model."""
        if size not in self._fixed_rows:
            self._fixed_rows[size] = draw(self.sets.drawn[self.main], size, self.main_source, "attack")
        return self._fixed_rows[size]
