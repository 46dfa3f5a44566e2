"""A cluster of two nodes, with token authentication."""

import os
import shutil
import subprocess

import numpy as np
import psutil
import pytest
import ray
from ray.cluster_utils import Cluster

import morph_dist
from morph_dist.cluster import driver
from morph_dist.cluster.local_ray import private_network
from morph_dist.cluster.parcel import pack
from morph_dist.cluster.pool import Needs
from morph_dist.cluster.ray_pool import RayPool
from morph_dist.cluster.ray_session import ray_session
from morph_dist.core.settings import RecoverySettings
from tests.cluster.live import command, status_when, training
from tests.parts import ROOT, train_small

REACH = "tests.toys:Reach"
NODE = {"num_cpus": 2, "resources": {"TPU": 0}}


@pytest.fixture(scope="module")
def cluster():
    with private_network():
        nodes = Cluster(True, head_node_args=NODE | {"include_dashboard": False})
        try:
            nodes.add_node(**NODE)
            yield nodes
        finally:
            nodes.shutdown()


def test_a_driver_without_the_token_is_refused(cluster, tmp_path):
    run = command(REACH, tmp_path, "--address", cluster.address)
    wrong = os.environ | {"RAY_AUTH_TOKEN": "0" * 64}
    done = subprocess.run(run, cwd=ROOT, env=wrong, capture_output=True, text=True)
    assert done.returncode == 2 and "cannot be joined" in done.stderr and "token" in done.stderr


def test_shared_weights_are_one_copy_on_each_node(cluster):
    class Reader:
        def where(self, weights):
            """The node, and the place in a file that the array is mapped from."""
            address = weights["w"].ctypes.data
            with open("/proc/self/maps") as maps:  # noqa: PTH123
                for span, _, offset, _, inode, *_ in map(str.split, maps):
                    begin, end = (int(bound, 16) for bound in span.split("-"))
                    if begin <= address < end:
                        place = int(inode), int(offset, 16) + address - begin
            return ray.get_runtime_context().get_node_id(), place

        def close(self):
            pass

    with ray_session(cluster.address):
        pool, started = RayPool(RecoverySettings()), []
        for role in "abcd":
            pool.start(role, Reader, Needs(cpus=1))
        while len(started) < 4:
            started += pool.finished(1)
        weights = pool.share({"w": np.ones(10**6)})
        copies = {pool.call(role, "where", weights) for role in "abcd"}
        pool.close()
    assert len(copies) == len({node for node, _ in copies}) == 2
    assert all(inode for _, (inode, _) in copies)


def test_a_request_that_no_node_can_meet_is_reported_and_binds_nothing(cluster, tmp_path):
    changes = {"learner.gpus": 0.5, "recovery.placement_s": 8}
    shortage = r"learner needs 0 CPUs, 0\.5 GPUs.*4 CPUs, 0 GPUs"
    with ray_session(cluster.address):
        with pytest.raises(morph_dist.MorphError, match=shortage):
            train_small(REACH, tmp_path, serial=False, settings=changes)
        assert ray.is_initialized(), "the program's own Ray is used, and left running"
    assert not (tmp_path / "run.json").exists()


def test_a_users_file_reaches_nodes_that_lack_it_and_its_hang_is_named(
    cluster, tmp_path, monkeypatch
):
    def pack_and_hide(*given, **named):
        parcel = pack(*given, **named)
        home.rename(tmp_path / "moved")
        return parcel

    home, run = tmp_path / "home", tmp_path / "run"
    home.mkdir()
    shutil.copy(ROOT / "tests/toys.py", home / "neighbour.py")
    (home / "far.py").write_text(
        "import os\nfrom neighbour import third_faulty\n"
        f"if os.getpid() != {os.getpid()}:\n    os.environ['TOY_FAULT'] = 'hang TRAIN'\n"
    )
    monkeypatch.setattr(driver, "pack", pack_and_hide)
    hang = r"In actor 0 on .*world 2 .* hung in its step for 2 s(.|\n)*morph-task-.*neighbour\.py"
    with ray_session(cluster.address), pytest.raises(morph_dist.MorphError, match=hang):
        train_small(
            f"{home}/far.py:third_faulty", run, serial=False, settings={"recovery.step_s": 2}
        )
    failed = morph_dist.status(run)
    assert (failed["state"], failed["restarts"]) == ("failed", 0) and failed["env_steps"] > 0
    resumed = train_small(f"{tmp_path}/moved/far.py:third_faulty", run, steps=400)
    assert resumed["restored_checkpoint"] == failed["checkpoint"] and resumed["env_steps"] >= 400


def test_a_run_uses_both_nodes_and_outlives_one(cluster, tmp_path):
    (worker,) = cluster.worker_nodes
    raylet = worker.all_processes["raylet"][0].process.pid
    flags = ["--address", cluster.address, "--actors", 3, "--actor.cpus", 1, "--replay.shards", 1]
    flags += ["--checkpoint-minutes", 0.02, "--recovery.placement-s", 15]
    with training(REACH, tmp_path, *flags) as process:
        before = status_when(tmp_path, process, lambda status: status["checkpoint"])
        places = before["roles"].items()
        away = [role for role, place in places if psutil.Process(place["pid"]).ppid() == raylet]
        assert 0 < len(away) < len(places)
        cluster.remove_node(worker, allow_graceful=False)

        def has_shrunk(status):
            return len(status["roles"]) == 5 and "goes on without it" in str(status["incidents"])

        after = status_when(tmp_path, process, has_shrunk)
        assert after["actors"] == 2
        assert all(f"{role} on " in str(after["incidents"]) for role in away)
        status_when(tmp_path, process, lambda status: status["updates"] > after["updates"])
        process.terminate()
        assert process.wait() == 130
