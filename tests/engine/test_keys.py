"""A stage's key is made of all that can change its result, and of nothing else."""

import gc
import json
import os
import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest

import robench
from robench.engine.executor import Executor
from robench.engine.stage import in_order
from robench.engine.store import Shard, Store
from robench.hashing import PACKAGE, code_digest

# These call a stage, name its errors, or made the inputs that its key holds by their content.
PLUMBING = (
    "engine/",
    "errors.py",
    "files.py",
    "hashing.py",
    "memory.py",
    "notes.py",
    "registry.py",
    "data/rows.py",
    "stages/",
)


@pytest.fixture
def keys_after(suite):
    """The keys of a plan by kind of stage, under a copy of robench with one file changed."""
    shutil.copytree(PACKAGE, "copy/robench", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copytree(PACKAGE.parent / "baselines", "copy/baselines")

    def call(file, old, new):
        path = Path("copy/robench", file)
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new, 1))
        command = [sys.executable, "-m", "robench", "run", "--suite", suite, "--dry-run", "--json"]
        plan = json.loads(subprocess.check_output(command, env=os.environ | {"PYTHONPATH": "copy"}))["plan"]
        before = {stage["key"] for stage in robench.run(suite, dry_run=True).plan}
        return {stage["kind"] for stage in plan if stage["key"] not in before}

    return call


def test_code_that_a_run_does_not_use_changes_no_key(keys_after):
    assert keys_after("models/chat.py", "THINKING_TOKENS = 8192", "THINKING_TOKENS = 1") == set()


def test_the_loops_code_changes_training_and_leaves_what_came_before(keys_after):
    changed = keys_after("training/loop.py", "MAX_GRADIENT_NORM = 1.0", "MAX_GRADIENT_NORM = 2.0")
    assert "train" in changed and changed.isdisjoint({"score", "sample"})


def test_comments_docstrings_and_layout_are_no_code():
    sources = [
        "def f(x):\n    return x",
        'def f(\n    x,\n):\n    """Doc."""\n    return x  # why',
        "def f(x): return 1",
    ]
    for number, source in enumerate(sources):
        Path(f"{number}.py").write_text(source)
    plain, commented, other = (code_digest(Path(f"{number}.py").absolute()) for number in range(3))
    assert plain == commented != other


@pytest.mark.parametrize("trainer", ["consistency", "flat", "ltgr", "online"])
def test_every_file_that_a_stage_runs_is_in_its_key(write_suite, masked_lm, monkeypatch, trainer):
    ran, compute = defaultdict(set), Executor._compute

    def traced(executor, stage, *arguments):
        def note_file(frame, *_):
            if frame.f_code.co_flags & 1 and frame.f_code.co_filename.startswith(str(PACKAGE)):  # a function
                ran[stage].add(Path(frame.f_code.co_filename))

        gc.collect()  # or an earlier reader's generator may end here
        outer = sys.gettrace()
        sys.settrace(note_file)
        try:
            return compute(executor, stage, *arguments)
        finally:
            sys.settrace(outer)

    monkeypatch.setattr(Executor, "_compute", traced)
    base = {"start": masked_lm, "rows": "pool", "training": {"steps": 4}}
    robench.run(write_suite(model=None, base=base, degree_steps=2), trainer=trainer, controls=False)
    assert len(ran) > 8
    for stage, files in ran.items():
        components = [field.component for field in vars(stage).values() if hasattr(field, "component")]
        covered = {path for owner in in_order([stage]) for pattern in owner.code for path in PACKAGE.glob(pattern)}
        covered |= {
            Path(sys.modules[owner.__module__].__file__) for owner in [type(stage), *(c.function for c in components)]
        }
        names = {path.relative_to(PACKAGE).as_posix() for path in files - covered}
        assert not {name for name in names if not name.startswith(PLUMBING)}, stage.title


def test_a_shard_is_served_for_its_own_rows_alone():
    Store().write("key", 0, ["a", "b"], Shard([1, 2], 0))
    assert Store().read("key", 0, ["a", "b"]).items == [1, 2] and Store().read("key", 0, ["a", "c"]) is None
