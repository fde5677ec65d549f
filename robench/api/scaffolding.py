"""`robench init`: a short suite file from a model and data."""

import math
import os
import re
import shutil
from pathlib import Path
from typing import Any

import yaml

from robench.api.user_inputs import listed, require_trainable, set_name, source_settings, user_model
from robench.config.base import Tree, is_yaml
from robench.config.method import Method, Training, read_baseline
from robench.config.suite import Suite, is_english
from robench.data.sets import load_sets
from robench.engine.store import Store
from robench.errors import InputError, Problems
from robench.files import STORE_MARK, atomically, check_output, write_text
from robench.notes import note

POOL_ROWS, TEST_ROWS, VALIDATION_ROWS = 16_000, 2000, 2000
MOST_EPOCHS = 4
SEEN_ROWS = (
    "The test rows are cut from the same file as the train rows. Rows that the model was trained on make no test "
    "set: if it has seen this file, the figures are too high, so test on rows that it has never seen."
)
COMMENTS = {
    "language": "Components that know only English refuse another language.",
    "model": "A folder or a Hub id. Paths are relative to this file.",
    "train": "The pool that is scored and sampled from. `share` takes a part of a file, with duplicates kept together.",
    "validation": "Choose settings on these rows: robench run --validation-only",
    "tests": "The first set with `domain: in` is attacked. Add sets from elsewhere to measure out of domain.",
    "attacks": "Made afresh against each model. See `robench list generators`.",
    "baselines": "What `robench run` tries, beside the untrained model and each one's control.",
    "method": "What baselines and the options of `robench run` start from.",
}


def suite_settings(
    model: object,
    *,
    text: object,
    label: object,
    data: object = None,
    train: object = None,
    validation: object = None,
    test: object = None,
    label_map: object = None,
    tokenizer: object = None,
    model_labels: object = None,
    language: str = "en",
    name: str | None = None,
    **source_options: object,
) -> Tree:
    require_trainable(model)
    if data is not None and train is not None:
        raise InputError("Give either --data, which is split, or --train and --test.")
    train = data if train is None else train
    if train is None or label is None:
        raise InputError("Give --data (or --train and --test), --text and --label.")

    def source(given: object) -> tuple[str, Tree]:
        return source_settings(given, text, label, label_map, **source_options)

    _, described = user_model(model, tokenizer, None, model_labels, label_map)
    stem, pool = source(train)
    tests: Tree = {}
    for test_name, settings in map(source, listed(test)):
        test_name = set_name(test_name)
        unique = f"{test_name}-{len(tests) + 1}" if test_name in tests else test_name
        tests[unique] = {**settings, "domain": "out" if tests else "in", "limit": TEST_ROWS}
    test_from, notice = (1.0, "") if tests else (0.75, SEEN_ROWS)
    validation_from = test_from if validation is not None else round(test_from - 0.15, 2)
    held_out = source(validation)[1] if validation is not None else {**pool, "share": [validation_from, test_from]}
    generator = "bae-r" if is_english(language) else "guided-multilingual"
    settings = {
        "name": name or stem,
        **({"notice": notice} if notice else {}),
        "language": language,
        **described,
        "train": {**pool, **({"share": [0, validation_from]} if validation_from < 1 else {}), "limit": POOL_ROWS},
        "validation": {**held_out, "limit": VALIDATION_ROWS},
        "tests": tests or {"test": {**pool, "share": [test_from, 1], "domain": "in", "limit": TEST_ROWS}},
        "attacks": ["standard"],
    }
    suite, problems = Suite.parse(settings, "The options"), Problems()
    sets = load_sets(suite, suite.sources, problems)
    problems.raise_any()
    note("Rows: " + ", ".join(f"{name} {len(rows):,}" for name, rows in sets.drawn.items()) + ".")
    if notice:
        note(notice)
    sample = min(Method().sample, max(1, len(sets.drawn["train"]) // 2))
    training = Training.parse(read_baseline("robench-2", {})[1]["training"], "robench-2")
    steps = min(training.steps, math.ceil(MOST_EPOCHS * len(sets.drawn["train"]) / training.batch_size))
    return settings | {
        "baselines": ["robench-2", "luu-2023"] if is_english(language) else ["robench-2"],
        "baseline_settings": {"robench-2": {"training": {"steps": steps, "warmup_steps": steps // 15}}},
        "method": {"sampler": "entropy", "generator": generator, "trainer": "augment", "sample": sample},
    }


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_list(self, data: Any) -> Any:
        return self.represent_sequence("tag:yaml.org,2002:seq", data, flow_style=True)


_Dumper.add_representer(list, _Dumper.represent_list)


def _out_of_store(path: Path, out: Path) -> Path:
    """Models and data from memory lie in the store, which is pruned. A suite file needs copies that stay."""
    root = Store().root
    if path.parent.parent not in (root / "models", root / "frames"):
        return path
    kept = out.with_name(f"{out.stem}-files") / path.parent.name
    if not kept.exists():
        with atomically(kept) as partial:
            shutil.copytree(path.parent, partial, ignore=shutil.ignore_patterns(STORE_MARK))
        note(f"Saved {path.name} under {kept.parent.name}/, beside the suite file.")
    return kept / path.name


def _located(node: Any, out: Path, key: str = "") -> Any:
    """The settings with their paths as the suite file `out` gives them."""
    if isinstance(node, dict):
        return {name: _located(value, out, name) for name, value in node.items()}
    if key in ("file", "model", "tokenizer") and (path := _out_of_store(Path(node), out)).is_relative_to(out.parent):
        return "./" * (key != "file") + path.relative_to(out.parent).as_posix()
    return node


def init(model: object, *, out: str | os.PathLike[str] = "suite.yaml", force: bool = False, **options: Any) -> Path:
    """Write a suite file that `run` takes as it is. `options` are those of `suite_settings`."""
    out = Path(out)
    if not is_yaml(out.name):
        raise InputError(f"A suite file's name ends in .yaml. Try --out {out.stem or 'suite'}.yaml.")
    if out.exists() and not force:
        raise InputError(f"{out} exists. Give another --out, or --force to replace it.")
    check_output(out, lambda content: re.search(rb"(?m)^(tests|extends):", content))
    settings = _located(suite_settings(model, **options), out.resolve())
    blocks = [
        (f"\n# {COMMENTS[key]}\n" if key in COMMENTS else "")
        + yaml.dump({key: value}, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=116)
        for key, value in settings.items()
    ]
    write_text(out, "".join(blocks))
    return out
