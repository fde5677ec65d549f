import errno
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import robench
from robench.api.running import RunsFailed
from robench.engine.cluster import worker_environments
from robench.engine.store import Store
from robench.errors import InputError

PLUGIN = """
import os, signal
from pathlib import Path
from robench.registry import samplers, trainers
from robench.trainers import Course, Lesson, cross_entropy

@trainers.register("mortal", needs=["sample"])
def mortal(rows):
    def loss(logits, labels):
        if Path({poison!r}).exists():
            Path({poison!r}).unlink()
            os.kill(os.getpid(), signal.SIGKILL)
        return 2 * cross_entropy(logits, labels)

    return Course([Lesson(row.original, row.label) for row in rows], loss)

@trainers.register("faulty", needs=["sample"])
def faulty(rows):
    return 1 / 0
"""
GRID = {"trainer": ["augment", "mortal"], "seeds": [0, 1], "device": "cpu"}


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    """Also sets one thread here and in child processes, since the last digits depend on the number."""
    (tmp_path / "plugin.py").write_text(PLUGIN.format(poison=str(tmp_path / "poison")))
    robench.registry.load_plugin(tmp_path / "plugin.py")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield tmp_path / "plugin.py"
    torch.set_num_threads(threads)


def test_workers_give_the_in_process_records_though_one_is_killed_and_a_run_fails(
    suite, plugin, monkeypatch, tmp_path, results_in
):
    expected = robench.run(suite, **GRID, out="here")
    monkeypatch.setenv("ROBENCH_CACHE", str(tmp_path / "other-store"))
    Path("poison").touch()
    with pytest.raises(RunsFailed, match=r"(?s)2 of 9 runs failed.*faulty, seed 1.*ZeroDivisionError") as raised:
        robench.run(suite, **GRID | {"trainer": ["faulty", *GRID["trainer"]]}, workers=2, out="there")
    found = raised.value.results
    assert not Path("poison").exists()
    assert results_in(sorted(found.paths)) == results_in(sorted(expected.paths))
    assert found.leaderboard.read_text().replace("faulty,", "") == expected.leaderboard.read_text()
    assert robench.run(suite, **GRID, out="there").computed == 0


def test_an_existing_scheduler_and_a_worker_that_does_not_fit(suite, plugin, cli):
    from distributed import LocalCluster

    options = {
        "n_workers": 1,
        "host": "127.0.0.1",
        "protocol": "tcp://",
        "dashboard_address": "127.0.0.1:0",
        "processes": False,
    }
    with LocalCluster(threads_per_worker=2, **options) as cluster:
        assert "--nthreads 1" in cli("run", "--suite", suite, "--scheduler", cluster.scheduler_address, status=2).stderr
    with LocalCluster(threads_per_worker=1, **options) as cluster:
        found = robench.run(suite, baseline="untrained", scheduler=cluster.scheduler_address, device="cpu")
    assert found.computed == sum(stage["shards"] for stage in found.plan)
    assert found.records == robench.run(suite, baseline="untrained", device="cpu").records


def test_a_scheduler_without_robench_is_one_message(suite, cli):
    script = (
        "import sys, time; sys.modules['robench'] = None; from distributed import LocalCluster\n"
        "options = dict(host='127.0.0.1', protocol='tcp://', dashboard_address='127.0.0.1:0', processes=False)\n"
        "cluster = LocalCluster(n_workers=1, threads_per_worker=1, **options)\n"
        "print(cluster.scheduler_address, flush=True); time.sleep(60)"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True) as scheduler:
        try:
            result = cli("run", "--suite", suite, "--scheduler", scheduler.stdout.readline().strip(), status=2)
        finally:
            scheduler.kill()
    assert "has no robench" in result.stderr


def test_each_worker_gets_one_gpu():
    assert [each["CUDA_VISIBLE_DEVICES"] for each in worker_environments(3, 2, "4, 7")] == ["4", "7", "4"]
    assert worker_environments(2, 2, None)[1] == {"CUDA_VISIBLE_DEVICES": "1"} and worker_environments(1, 0, None) == [
        {}
    ]


def test_two_commands_that_share_a_store_both_give_the_records_of_one(suite, plugin, tmp_path, results_in):
    command = [
        sys.executable,
        "-m",
        "robench",
        "run",
        "--suite",
        suite,
        "--plugin",
        plugin,
        "--device",
        "cpu",
        "--json",
    ]
    runs = [
        subprocess.Popen(
            [*command, "--trainer", "augment,mortal", "--seeds", seeds, "--out", seeds],
            env=os.environ | {"ROBENCH_CACHE": str(tmp_path / "shared-store")},
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        for seeds in ("0,1", "1,0")
    ]
    expected = results_in(sorted(robench.run(suite, **GRID).paths))
    for run in runs:
        assert results_in(sorted(json.loads(run.communicate()[0])["records"])) == expected


def test_one_failing_run_does_not_stop_the_rest(suite, plugin, cli):
    result = cli("run", "--suite", suite, "--trainer", "faulty,augment", status=2)
    assert "1 of 4 runs failed" in result.stderr and "ZeroDivisionError" in result.stderr
    assert len(list(Path("results").rglob("*.json"))) == 3 and "augment" in Path("results/README.md").read_text()


@pytest.mark.parametrize("where", ["stages", "checkpoints", "records"])
def test_a_full_disk_is_one_clear_message_and_the_run_resumes(suite, where, monkeypatch, tmp_path, results_in):
    replace, options = Path.replace, {"trainer": "clean", "controls": False}

    def full(partial, target):
        if where in target.parts:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return replace(partial, target)

    with monkeypatch.context() as patch, pytest.raises(InputError, match=r"^The disk is full"):
        patch.setattr(Path, "replace", full)
        robench.run(suite, **options)
    assert not list(tmp_path.rglob(".robench-partial-*"))
    resumed = results_in(robench.run(suite, **options).paths)
    monkeypatch.setenv("ROBENCH_CACHE", str(tmp_path / "new"))
    assert resumed == results_in(robench.run(suite, **options, out="new-results").paths)


def test_a_damaged_checkpoint_is_trained_again(suite):
    results = robench.run(suite, trainer="clean", controls=False)
    (weights,) = Store().root.glob("checkpoints/*/model.safetensors")
    whole = weights.read_bytes()
    weights.write_bytes(whole[:-400] + bytes(400))
    Store().path("runs", f"{results.records[0].run_id}.json").write_text("{")
    robench.run(suite, trainer="clean", controls=False)
    assert (robench.export(results.paths[0], "out") / "model.safetensors").read_bytes() == whole


def test_one_command_fills_the_cores_and_gives_the_records_of_one_thread(
    suite, plugin, monkeypatch, results_in, capsys
):
    expected = robench.run(suite, **GRID, out="here")
    monkeypatch.setenv("ROBENCH_CACHE", "other-store")
    monkeypatch.setattr("robench.api.local.WORTH_WORKERS", 0)
    monkeypatch.setattr("robench.engine.pool.WORKER_BYTES", 1)
    torch.set_num_threads(2)
    with pytest.raises(RunsFailed, match=r"(?s)2 of 9 runs failed.*ZeroDivisionError") as raised:
        robench.run(suite, **GRID | {"trainer": ["faulty", *GRID["trainer"]]}, out="there")
    assert results_in(sorted(raised.value.results.paths)) == results_in(sorted(expected.paths))
    assert "\n[1/" in capsys.readouterr().err
