import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from robench import registry
from robench.config.record import Record

GUIDE = (Path(__file__).parents[1] / "docs/plugins.md").read_text()
EXAMPLES = dict(re.findall(r"```(?:python|toml)\n# (\S+)\n(.*?)```", GUIDE, re.S))
USES = {
    "sampler": ("longest", ["--sampler", "longest"]),
    "generator": ("shouting", ["--generator", "shouting"]),
    "trainer": ("focal", ["--trainer", "focal"]),
    "explainer": ("leave-one-out", ["--set", "agreement.explainer=leave-one-out"]),
    "metric": ("worst-class-recall", []),
    "judge": ("one-word", ["--set", "judge=one-word"]),
}


def forget(kind, name):
    """As in a new process."""
    registry.load_plugin.cache_clear()
    del getattr(registry, kind + "s").all()[name]


@pytest.mark.parametrize("kind", USES)
def test_each_example_is_short_is_listed_reaches_the_leaderboard_and_misses_the_store_when_edited(kind, cli, suite):
    (name, options), source = USES[kind], EXAMPLES[f"{kind}.py"]
    assert len([line for line in source.splitlines() if line]) <= 16
    Path("plugin.py").write_text(source)
    assert name in [
        each["name"] for each in json.loads(cli("list", kind + "s", "--plugin", "plugin.py", "--json").stdout)
    ]

    def run():
        forget(kind, name)
        return json.loads(
            cli("run", "--suite", suite, "--plugin", "plugin.py", *options, "--no-controls", "--json").stdout
        )

    first = run()
    assert name.replace("-", " ") in Path(first["leaderboard"]).read_text().lower().replace("-", " ")
    assert run()["computed"] == 0
    if kind != "metric":
        Path("plugin.py").write_text(source + "# edited\n")
        assert run()["computed"] > 0
        return
    # A metric is never stored. Older records keep their totals, and no longer fail the check.
    before = Record.read(Path(first["records"][0])).totals["set:near"][name]
    Path(first["records"][0]).rename("results/records/older.json")
    Path("plugin.py").write_text(source.replace("return ", "return mean(outcomes['gold'] == 7) or "))
    assert Record.read(Path(run()["records"][0])).totals["set:near"][name] == 0 != before


def test_the_example_package_is_found_once_installed(suite, tmp_path):
    (package := tmp_path / "package").mkdir()
    (package / "pyproject.toml").write_text(EXAMPLES["pyproject.toml"])
    (package / "robench_longest.py").write_text(EXAMPLES["sampler.py"])
    pip = ["pip", "install", "--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--target", "site", package]
    subprocess.run([sys.executable, "-m", *pip], check=True)
    command = [sys.executable, "-m", "robench", "run", "--suite", suite, "--sampler", "longest", "--trainer", "clean"]
    output = subprocess.check_output([*command, "--no-controls"], env=os.environ | {"PYTHONPATH": "site"}, text=True)
    assert "longest + clean" in output


def test_a_part_of_a_recipe(cli, suite):
    Path("plugin.py").write_text(EXAMPLES["constraint.py"])
    Path("short.yaml").write_text("search: guided\nproposers: masked-lm\nconstraints: {name: short-words, letters: 4}")
    cli("run", "--suite", suite, "--plugin", "plugin.py", "--generator", "short.yaml", "--no-controls")
    assert "entropy + short + augment" in Path("results/README.md").read_text()
