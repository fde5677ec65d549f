"""A generator made ready to run, and the stage that runs it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

from robench.config.base import Choice, portable
from robench.config.suite import Suite, is_english
from robench.data.rows import Example, Rows
from robench.engine.executor import Given
from robench.engine.stage import MODEL_CODE, Model, Results, Seed
from robench.generators.driver import Case, Models, require_candidates, run_searches
from robench.generators.parts import Recipe
from robench.generators.task import Limits
from robench.hashing import code_version, digest
from robench.models.backends import open_classifier
from robench.models.chat import RemoteWriter
from robench.models.checkpoints import Checkpoint
from robench.registry import generators
from robench.stages.predict import RowStage
from robench.stages.sample import Sample
from robench.text.lexicons import lexicon
from robench.traits import Goal

HELPER_CODE = ("models/masked_lm.py", "models/sentence_encoder.py")
WRITER_CODE = ("models/chat.py", "models/http.py", "models/local_writer.py", "models/language_model.py")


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
    def identity(self) -> str:
        """What it is, in whichever version of robench."""
        models = dict(self.models)
        masked_lm, encoder = models.pop("masked_lm", None), models.pop("encoder", None)
        return digest(portable(self.choice), self.limits, masked_lm, encoder, {**self.resources, **models})

    @property
    def key(self) -> str:
        return digest(self.identity, code_version(*WRITER_CODE) if self.recipe.search.writer else None)

    @property
    def usual_goal(self) -> Goal:
        """An edit that keeps the label and mends a wrong answer is no failure."""
        return "miss" if self.recipe.keeps_label else "flip"

    @property
    def substitutes(self) -> list[str]:
        stand_ins = lexicon(self.lexicon_name).substitutes
        return [*self.recipe.substitutes, *(text for need, text in stand_ins.items() if need in self.recipe.needs)]


def for_training(choice: Choice) -> Choice:
    """No trainer gets an edit that the standard test uses."""
    return Choice.model_validate(choice.model_dump() | {"training": True}) if choice.name == "standard" else choice


def in_suite(choice: Choice, suite: Suite) -> Choice:
    """The standard test with the suite's settings for it."""
    if choice.name != "standard":
        return choice
    own = choice.resolved(generators).parameters
    exhaustive = own["exhaustive"] or (suite.attack.exhaustive and not own["training"])
    without = sorted({*cast(list[str], own["without"]), *suite.attack.without})
    changes = {"exhaustive": exhaustive, "without": without, "english": own["english"] and is_english(suite.language)}
    return Choice.model_validate(choice.model_dump() | changes)


def models_of(recipe: Recipe, suite: Suite) -> dict[str, str]:
    """The names of the checkpoints that a recipe consults, by role."""
    named = {"masked-lm": suite.masked_lm, "encoder": suite.encoder, "checker": suite.checker}
    models = {need.replace("-", "_"): name for need, name in named.items() if need in recipe.needs}
    writer = recipe.search.writer
    return models | {"writer": writer.model} if writer and not writer.url else models


class Generate(RowStage[Case]):
    model: Model
    generator: Generator
    sample: Sample | None
    """Of the rows. Without one, all are edited."""
    goal: Goal
    stream: Seed
    code = (*MODEL_CODE, "generators/**/*.py", "perturbations/*.py", "explainers/*.py", "text/*.py", *HELPER_CODE)

    @property
    def size(self) -> int:
        return self.sample.count if self.sample else len(self.rows)

    @property
    def passes(self) -> float:
        has_gradients = getattr(self.model.weights, "has_gradients", True)
        return self.size * (5 if self.generator.recipe.search.is_noise else 40 if has_gradients else 150)

    def examples(self, results: Results) -> Sequence[Example]:
        return [self.rows.examples[index] for index in results[self.sample]] if self.sample else self.rows.examples

    def compute_rows(self, given: Given, examples: Sequence[Example], shard: slice) -> list[Case]:
        generator, recipe = self.generator, self.generator.recipe
        with given.untimed():
            from robench.models.local_writer import LocalWriter
            from robench.models.masked_lm import MaskedLM
            from robench.models.sentence_encoder import SentenceEncoder

            lexicon(generator.lexicon_name).load(recipe.needs)
        models = Models(given.classifier(self.model), lexicon(generator.lexicon_name), given.runtime.characters_at_once)
        loaders = {"masked_lm": MaskedLM, "encoder": SentenceEncoder, "checker": open_classifier, "writer": LocalWriter}
        for role, checkpoint in generator.models.items():
            setattr(models, role, given.helper(loaders[role], checkpoint))
        if (writer := recipe.search.writer) and writer.url:
            models.writer = RemoteWriter(writer.url, writer.model)
        return run_searches(examples, recipe, models, generator.limits, self.goal, self.stream, given.advance)

    def cases(self, results: Results) -> list[Case]:
        require_candidates(results[self], self.generator.title, to_train_on=bool(self.sample))
        return results[self]


def generate(
    title: str,
    model: Model,
    rows: Rows,
    generator: Generator,
    *,
    stream: Seed,
    sample: Sample | None = None,
    goal: Goal = "flip",
) -> Generate:
    """Edits that draw on no random stream are shared between seeds."""
    return Generate(
        title=f"{title} with {generator.title} ({sample.count if sample else len(rows):,} rows)",
        model=model,
        rows=rows,
        generator=generator,
        sample=sample,
        goal=goal,
        stream=stream if generator.recipe.seeded else None,
    )
