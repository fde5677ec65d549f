"""`robench fetch`: all that a suite needs, in one folder, for a machine without internet."""

import filecmp
import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

import yaml

from robench import registry
from robench.api.user_inputs import listed
from robench.config.base import Choice
from robench.config.source import Source
from robench.config.suite import is_english, load_suite
from robench.data.sources import MissingSet, at_hand, local_files, open_hub
from robench.errors import Problems
from robench.files import atomically, check_output, write_output
from robench.methods.choosing import choose_methods
from robench.models.checkpoints import Checkpoint, find_checkpoint, find_tokenizer
from robench.notes import note
from robench.stages.generate import models_of
from robench.stages.judge import prepare_judge
from robench.text.lexicons import NLTK_PACKAGES, find_nltk_package, lexicon, nltk_packages


def _copy(origin: Path, target: Path) -> None:
    if origin.is_dir():
        for file in origin.iterdir():
            _copy(file, target / file.name)
    elif not (target.exists() and filecmp.cmp(origin, target, shallow=False)):
        check_output(target, lambda _: False)
        with atomically(target) as partial:
            shutil.copyfile(origin, partial)


def _fetch_source(source: Source, data: Path) -> None:
    if source.subset:
        _fetch_source(source.subset.source, data)
    if source.published:
        for name, path in zip(source.file, local_files(source), strict=True):
            _copy(path, data / "files" / source.published.folder / name)
    elif source.hub and not Path(source.hub).is_absolute():
        folder = data / "hub" / source.hub
        for split, dataset in open_hub(source).items():
            with tempfile.TemporaryDirectory() as scratch:
                dataset.to_parquet(saved := Path(scratch) / f"{split}.parquet")
                _copy(saved, folder / (source.config or "default") / saved.name)
        configs = [
            {
                "config_name": config.name,
                "data_files": [
                    {"split": file.stem, "path": f"{config.name}/{file.name}"}
                    for file in sorted(config.glob("*.parquet"))
                ],
            }
            for config in sorted(folder.iterdir())
            if config.is_dir()
        ]
        card = f"---\n{yaml.safe_dump({'configs': configs})}---\n"
        write_output(
            folder / "README.md", card, re.compile(rb"---\nconfigs:\n(- config_name: .*\n(  .*\n)+)+---\n").fullmatch
        )
    elif not source.templates:
        note(f"Copy {', '.join(source.file) or source.hub} yourself, to where the suite file names it.")


def _fetch_model(checkpoint: Checkpoint, models: Path) -> None:
    """Copy a Hub model's snapshot in the layout of the Hub's cache, with files in place of links."""
    folder = checkpoint.folder
    if folder.parent.name == "snapshots" and folder.parents[1].name.startswith("models--"):
        home = models / folder.parents[1].name
        _copy(folder, home / "snapshots" / folder.name)
        write_output(home / "refs" / "main", folder.name, re.compile(rb"[0-9a-f]{40}").fullmatch)
    else:
        note(f"Copy {folder} yourself, to where the suite file names it.")
    if checkpoint.base:
        _fetch_model(checkpoint.base, models)


def fetch(
    suite: str | os.PathLike[str],
    to: str | os.PathLike[str],
    *,
    preset: str | None = None,
    generator: str | Sequence[object] | None = None,
) -> dict[str, str]:
    """Returns the environment variables that make robench use the folder. `generator` adds to the suite's own."""
    loaded, _ = load_suite(os.fspath(suite), preset, {})
    to, problems = Path(to).absolute(), Problems()
    for name, source in (loaded.sources | loaded.extra).items():
        with problems.noting(name):
            try:
                _fetch_source(at_hand(source), to / "data")
            except MissingSet as error:
                note(f"{name} must be downloaded by hand. {error}")

    choices = [*loaded.attacks, loaded.agreement.substitutions, loaded.method.generator]
    choices += [plan.method.generator for plan in choose_methods(loaded, [], {}, {})]
    choices += [Choice.parse(given, "The generator") for given in listed(generator)]
    recipes = [choice.bind(registry.generators)() for choice in choices if choice]
    attacks = recipes[: len(loaded.attacks)]
    needs = {need for recipe in recipes for need in recipe.needs}
    if loaded.lexicon == "nltk" and is_english(loaded.language) and any(one.keeps_label for one in attacks):
        needs.add("synonyms")  # a family of the standard test
    names = [loaded.model or (loaded.base.start if loaded.base else "")]
    if Path(names[0]).is_file():
        note(f"Copy {names.pop()} yourself, to where the suite file names it.")
    names += sorted({name for recipe in recipes for name in models_of(recipe, loaded).values()})
    with problems.noting():
        checkpoints = [find_checkpoint(name) for name in names]
        if loaded.tokenizer:
            _fetch_model(find_tokenizer(loaded.tokenizer), to / "models")
        ready = prepare_judge(loaded, attacks, find_checkpoint, checkpoints) if attacks else None
        for checkpoint in filter(None, [*checkpoints, *((ready.model, ready.fluency_lm) if ready else ())]):
            _fetch_model(checkpoint, to / "models")
    # The lexicons are small, so all of them come, whichever generator is used there.
    wanted = set(NLTK_PACKAGES) if loaded.lexicon == "nltk" and needs & set(NLTK_PACKAGES) else needs & {"synonyms"}
    with problems.noting():
        lexicon("nltk").require(wanted)
        for package in nltk_packages(wanted):
            if place := find_nltk_package(package):
                _copy(place, to / "nltk_data" / Path(package).parent / place.name)
    problems.raise_any()
    folders = {"ROBENCH_DATA": "data", "NLTK_DATA": "nltk_data", "HF_HUB_CACHE": "models"}
    return {variable: str(to / folder) for variable, folder in folders.items()} | {"HF_HUB_OFFLINE": "1"}
