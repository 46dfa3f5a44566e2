import re
import subprocess
import sys
import tempfile

import pytest

import morph_dist
from morph_dist import MorphError
from morph_dist.cluster import census
from morph_dist.core.records import step_dtype
from morph_dist.core.run import Run
from tests.parts import ROOT, SMALL, spec_of, train_small

REACH = "tests.toys:Reach"
WITH_REVERB = [ROOT / "replay" / "reverb.yaml", *SMALL]


@pytest.fixture
def own_server():
    """Starts a server as docs/replay.md shows. The ratio is that of the small presets."""
    import reverb

    servers = []

    def start(names=("critics", "model"), ratio=16.0, buffer=(100, 1000)):
        limiters = reverb.rate_limiters
        pace = limiters.SampleToInsertRatio(ratio, 7, buffer), limiters.MinSize(1)
        tables = [
            reverb.Table(name, reverb.selectors.Prioritized(1), reverb.selectors.Fifo(), 999, limit)
            for name, limit in zip(names, pace, strict=True)
        ]
        servers.append(reverb.Server(tables))
        return servers[-1], {"replay.address": f"localhost:{servers[-1].port}"}

    yield start
    for server in servers:
        server.stop()


@pytest.mark.parametrize(
    ("machine", "remedy"), [("x86_64", r"\.\[reverb\]|cannot be"), ("arm64", "cannot be installed")]
)
def test_without_reverb_the_error_says_why(machine, remedy):
    script = (
        "import platform, sys; sys.modules['reverb'] = None;"
        f"platform.machine = lambda: {machine!r}; import morph_dist.replay.reverb_library"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert re.search(f"MorphError: .*({remedy})", done.stderr)


@pytest.mark.reverb
@pytest.mark.parametrize("shards", [0, 2])
def test_a_task_is_learned_at_reverbs_pace_and_resumes_from_reverbs_checkpoint(
    tmp_path, monkeypatch, shards
):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    run, changes = tmp_path / "run", {"replay.samples_per_insert": 12, "replay.shards": shards}
    first = train_small(REACH, run, steps=1000, config=WITH_REVERB, settings=changes)
    status = train_small(REACH, run, steps=4000, config=())
    assert status["replay_steps"] == 64 * status["chunks"] > first["replay_steps"]
    paid = (status["replay_steps"] - 128) * 12 / 32
    assert paid - 24 <= status["updates"] <= paid + 8
    assert morph_dist.evaluate(run, episodes=20)["mean_return"] > 17
    steps = census.stored_steps(Run(run))
    # Each world has four steps yet to send, and the resume cut one off.
    assert status["env_steps"] - 4 * 5 <= len(steps) and not census.repeats(steps)
    assert not list(tmp_path.glob("morph-reverb-*/*/*"))
    with pytest.raises(MorphError, match="samples_per_insert is 12"):
        train_small(REACH, run, steps=5000, config=(), settings={"replay.samples_per_insert": 3})


@pytest.mark.reverb
def test_a_server_of_the_users_is_used_and_a_run_that_goes_back_repeats_nothing(
    tmp_path, own_server
):
    server, address = own_server()
    options = {"config": WITH_REVERB, "settings": address}
    for steps in (300, 600):
        status = train_small(REACH, tmp_path / "run", steps=steps, **options)
    assert status["updates"] > 0 and "replay 0" not in status["roles"]
    for copy in (tmp_path / "run/checkpoints/000001").iterdir():
        copy.write_bytes(b"")
    train_small(REACH, tmp_path / "run", steps=600, **options)
    with pytest.raises(MorphError, match="another run's steps"):
        train_small(REACH, tmp_path / "other", steps=100, **options)
    rows = census.drain(f"localhost:{server.port}", step_dtype(spec_of(REACH)))
    assert len(rows) > 800 and not census.repeats(rows)


@pytest.mark.reverb
@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        ({"names": ("critics", "other")}, "needs tables named"),
        ({"ratio": 20.0}, "a ratio of 16"),
        ({"buffer": (100, 150)}, "spans at least 193"),
    ],
)
def test_an_unfit_server_is_refused(tmp_path, own_server, mistake, cause):
    with pytest.raises(MorphError, match=cause):
        train_small(REACH, tmp_path, config=WITH_REVERB, settings=own_server(**mistake)[1])
    assert not list(tmp_path.iterdir())


@pytest.mark.reverb
def test_a_server_that_goes_away_is_waited_for_and_then_named(tmp_path, own_server, monkeypatch):
    from morph_dist.replay import reverb_store

    server, address = own_server()
    monkeypatch.setattr(reverb_store, "REPLY_S", 1)
    monkeypatch.setattr("morph_dist.cluster.promotion.Promotion.take", lambda *_: server.stop())
    changes = address | {"recovery.outage_minutes": 0.01}
    with pytest.raises(MorphError, match=rf"localhost:{server.port} does not answer, and 0\.01"):
        train_small(REACH, tmp_path, config=WITH_REVERB, settings=changes)
