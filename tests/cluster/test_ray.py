"""Runs on one machine, on real Ray."""

import ipaddress
import json
import os
import signal
import subprocess

import pytest

import morph_dist
from morph_dist.cluster import census
from morph_dist.core.run import Run
from tests.cluster.live import assert_all_end, command, status_when, training
from tests.parts import ROOT, train_small

REACH = "tests.toys:Reach"


def test_a_live_run_is_private_and_guarded_and_ctrl_c_saves_it(tmp_path):
    with training("lift", tmp_path, "--actors", 2) as process:
        live = status_when(tmp_path, process, lambda status: status["updates"])
        assert live["actors"] == 2

        family = process.children(recursive=True)
        sockets = [socket for member in [process, *family] for socket in member.net_connections()]
        assert sum(socket.status == "LISTEN" for socket in sockets) >= 4
        for address in (end.ip for s in sockets for end in (s.laddr, s.raddr) if end):
            assert ipaddress.ip_address(address.removeprefix("::ffff:")).is_loopback

        with pytest.raises(morph_dist.MorphError, match="another process"):
            train_small("lift", tmp_path, actors=1)
        assert Run(tmp_path).manifest().settings.actors == 2

        os.killpg(process.pid, signal.SIGINT)
        assert process.wait() == 130
    assert_all_end(family)
    stopped, saved = morph_dist.status(tmp_path), Run(tmp_path).checkpoints.latest().state
    assert (stopped["state"], stopped["restarts"]) == ("stopped", 0)
    assert saved["status"]["env_steps"] == stopped["env_steps"] >= live["env_steps"]
    made = {str(actor["index"]): actor["chunks"] for actor in saved["crew"]["actors"]}
    assert saved["replay"]["learner"]["next_chunk"] == made, "every chunk reached replay"

    with training("lift", tmp_path, "--steps", stopped["env_steps"] + 500) as process:
        resumed = json.loads(process.stdout.read())
        assert process.wait() == 0
    assert resumed["state"] == "finished"
    assert resumed["updates"] == (resumed["env_steps"] - 100) * 4 // 32 // 8 * 8
    assert resumed["verdicts"][-1]["updates"] == resumed["updates"]


@pytest.mark.namespaces
def test_a_local_run_sends_no_packet_out_though_it_has_a_route(tmp_path):
    script = """
        echo 1 > /proc/sys/net/ipv6/conf/default/disable_ipv6
        set -e
        ip link set lo up
        ip link add name near type veth peer name far
        ip address add 192.0.2.2/24 dev near
        ip link set near up
        ip link set far up
        ip route add default via 192.0.2.1
        sent() { awk '/near:/ { print $11 }' /proc/net/dev; }
        "$@" > /dev/null
        sent
        echo planted > /dev/udp/192.0.2.1/9
        sent
    """
    run = command(REACH, tmp_path, "--steps", 500)
    inside = ["unshare", "--map-root-user", "--net", "bash", "-c", script, "bash", *run]
    by_run, with_planted = subprocess.check_output(inside, cwd=ROOT).split()
    assert int(by_run) == 0 < int(with_planted)


def test_lost_roles_are_named_and_replaced_and_a_killed_driver_leaves_no_process(tmp_path):
    with training(REACH, tmp_path, "--checkpoint-minutes", 0.02) as process:
        before = status_when(tmp_path, process, lambda status: status["checkpoint"])
        for place in before["roles"].values():
            os.kill(place["pid"], signal.SIGKILL)
        down = status_when(tmp_path, process, lambda status: "reviewer" not in status["roles"])

        def is_back(status):
            if "reviewer" not in status["roles"]:
                assert (status["reviews"], status["release"]) == (down["reviews"], down["release"])
            return status["reviews"] > down["reviews"] and status["updates"] > down["updates"]

        after = status_when(tmp_path, process, is_back)
        assert after["restarts"] == 3 and after["restored_checkpoint"] >= before["checkpoint"]
        for role in before["roles"]:
            assert sum(f"{role} on 127.0.0.1 died" in line for line in after["incidents"]) == 1
        status_when(tmp_path, process, lambda status: status["checkpoint"] > after["checkpoint"])
        family = process.children(recursive=True)
    assert_all_end(family)
    assert morph_dist.status(tmp_path)["state"] == "failed"
    saved = Run(tmp_path).checkpoints.latest().state["status"]["env_steps"]
    assert saved < train_small(REACH, tmp_path, steps=saved + 1)["env_steps"] <= saved + 64
    assert not census.repeats(census.stored_steps(Run(tmp_path)))


def test_a_killed_memory_role_goes_on_from_the_journal(tmp_path):
    with training("tabletop", tmp_path) as process:
        before = status_when(tmp_path, process, lambda status: status["identities"] >= 3)
        os.kill(before["roles"]["memory"]["pid"], signal.SIGKILL)
        down = status_when(tmp_path, process, lambda status: status["restarts"])
        kept = Run(tmp_path).journal().read()
        after = status_when(
            tmp_path, process, lambda now: now["identities"] > down["identities"] + 2
        )
    entries = Run(tmp_path).journal().read()
    assert "memory on 127.0.0.1 died" in after["incidents"][0]
    for old, new in zip(kept, entries, strict=False):
        assert old.identity == new.identity and (old.trace.image == new.trace.image).all()
    assert after["restarts"] == 1 and len(entries) > len(kept)


def test_an_actor_that_keeps_failing_is_given_up_and_the_run_is_saved(tmp_path):
    run = command("tests.toys:Dying", tmp_path / "run", "--recovery.restarts", 1)
    environment = os.environ | {"TOY_MARK": str(tmp_path / "mark")}
    done = subprocess.run(run, cwd=ROOT, env=environment, capture_output=True, text=True)
    status = morph_dist.status(tmp_path / "run")
    assert (done.returncode, status["state"], status["restarts"]) == (2, "failed", 1)
    assert "actor 0 on 127.0.0.1 died" in status["incidents"][0]
    assert "died. It has failed 2 times" in done.stderr
    assert Run(tmp_path / "run").checkpoints.latest().state["status"]["env_steps"] > 0


def test_scaling_from_1_to_4_to_2_loses_no_chunk(tmp_path):
    with training(REACH, tmp_path, "--replay.shards", 2, "--actor.cpus", 0.25) as process:
        status = status_when(tmp_path, process, lambda status: status["updates"])
        for count in (4, 2):
            assert morph_dist.scale(tmp_path, count)["actors"] == count
            goal = morph_dist.status(tmp_path)["chunks"] + 20
            status = status_when(tmp_path, process, lambda now, goal=goal: now["chunks"] > goal)
            assert sum(role.startswith("actor") for role in status["roles"]) == count
        with pytest.raises(morph_dist.MorphError, match=r"has 2 actors, not 1,024.*need 256 CPUs"):
            morph_dist.scale(tmp_path, 1024)
        process.terminate()
        assert process.wait() == 130
    status, run = morph_dist.status(tmp_path), Run(tmp_path)
    assert (status["restarts"], status["lost_chunks"], run.manifest().settings.actors) == (0, 0, 2)
    shards = run.checkpoints.latest().state["replay"].values()
    assert sum(shard["written"] for shard in shards) == status["chunks"] * 4 * 23
    assert all(shard["written"] for shard in shards)
    assert {actor for shard in shards for actor in shard["next_chunk"]} == set("0123")
    assert not census.repeats(census.stored_steps(run))
