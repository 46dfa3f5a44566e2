import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from morph_dist import MorphError
from morph_dist.core.flaws import Flaws, SenseFlaws
from morph_dist.core.presets import apply_preset
from morph_dist.core.records import SenseStatus
from morph_dist.core.settings import Settings
from morph_dist.worlds.links import Link
from morph_dist.worlds.tasks import make_worlds
from tests.parts import assert_same

DECISION_S = 0.05


def relay(flaws, steps, seeds=(1, 2, 3)):
    """A sense that reads 1 more than its decision's number. Gives `[time, world]`."""
    seeds = np.array(seeds)
    link, moments = Link(flaws, 0, len(seeds), DECISION_S, 0), []
    for step in range(steps):
        decisions = np.full(len(seeds), step)
        link.send({"value": decisions[:, None] + 1.0}, seeds, decisions, seeds >= 0)
        packets, come = link.receive(decisions, ["value"])
        moments.append((packets, come["value"][:, 0]))
    return map(np.array, zip(*moments, strict=True))


@given(st.floats(0, 400), st.floats(0, 80), st.floats(2, 50), st.floats(0, 0.6))
def test_a_reading_is_never_seen_before_it_is_received(delay_ms, jitter_ms, rate_hz, loss):
    packets, values = relay(SenseFlaws(rate_hz, 0, jitter_ms, delay_ms, loss), 40)
    now_s = np.arange(40)[:, None] * DECISION_S + np.zeros_like(values)
    is_sound = packets["status"] == SenseStatus.PRESENT
    assert (packets["received_s"] <= now_s + 1e-5).all() and not values[~is_sound].any()
    waited_ms = 1000 * (now_s - (values - 1) * DECISION_S)[is_sound]
    assert (waited_ms >= delay_ms - 3 * jitter_ms - 0.01).all()
    assert all((np.diff(each[each > 0]) > 0).all() for each in values.T)


def test_delay_and_rate_are_as_asked():
    _, values = relay(SenseFlaws(rate_hz=10, delay_ms=120), 9)
    assert values[:, 0].tolist() == [0, 0, 0, 1, 0, 3, 0, 5, 0]


def test_losses_come_in_bursts_and_a_seed_fixes_them():
    packets, _ = relay(SenseFlaws(loss=0.2, corruption=0.1), 200, range(200))
    is_lost = packets["status"] == SenseStatus.FAILED
    assert is_lost.mean() == pytest.approx(0.2, abs=0.015)
    assert is_lost[:-1].sum() / (is_lost[:-1] & ~is_lost[1:]).sum() == pytest.approx(4, abs=0.3)
    assert (packets["status"] == SenseStatus.CORRUPTED).mean() == pytest.approx(0.08, abs=0.01)
    alone, _ = relay(SenseFlaws(loss=0.2, corruption=0.1), 200, [7])
    assert np.array_equal(alone["status"][:, 0], packets["status"][:, 7])


def started(task, flaws):
    worlds = make_worlds(task, 2, flaws=flaws)
    worlds.reset(np.arange(2), np.array([3, 4]))
    return worlds


def test_actuators_lag_and_weaken():
    def travel(flaws):
        worlds, command = started("lift-oracle", flaws), np.full((2, 35), 0.3, np.float32)
        outcomes = [worlds.step(np.ones(2, bool), command) for _ in range(3)]
        return outcomes, np.abs(worlds.sense().vector[:, 41:82]).sum()

    outcomes, _ = travel({"actuators.lag_ms": 75})
    assert [each.realised[0, 0] for each in outcomes] == pytest.approx([0, 0.15, 0.3])
    assert travel({"actuators.strength": 0.2})[1] < 0.8 * travel(())[1]


def test_flawed_worlds_go_on_from_a_saved_state():
    flaws = ["eyes.delay_ms=80", "kinematics.loss=0.4", "actuators.lag_ms=60", "shoves.force_n=50"]
    first, second, saved, seen = started("lift", flaws), started("lift", flaws), None, []
    for worlds, steps in ((first, range(9)), (second, range(5, 9))):
        if saved:
            worlds.restore(saved)
        for step in steps:
            saved = worlds.state() if step == 5 else saved
            worlds.step(np.ones(2, bool), np.full((2, 35), step / 30, np.float32))
            reading = worlds.sense()
        seen.append([reading.vector, reading.packets, reading.sight.rgb, reading.sight.gaze[0]])
    assert seen[0][2].any()
    assert_same(*seen)


def test_a_knock_is_heard_in_the_nearer_ear_and_fades():
    worlds, levels = started("lift-hearing", ()), []
    for step in range(40):
        if step == 25:
            worlds.batch.qpos[:, worlds._ball_qpos + 2] += 0.03
        worlds.step(np.ones(2, bool), np.zeros((2, 35)))
        levels.append(worlds.sense().vector[:, [-6, -3]])
    levels, is_left = np.array(levels), worlds.batch.qpos[:, worlds._ball_qpos + 1] > 0
    assert levels[24].max() < 0.1 < 1 < levels[25:29].max(0).min() and levels[-1].max() < 0.1
    assert (levels.max(0).argmax(1) == is_left).all()


def test_flaws_read_alike_in_every_spelling(tmp_path):
    (tmp_path / "a.yaml").write_text("Flaws:\n  Eyes:\n    delay-ms: 1e2\n  eyes.loss: 0.2\n")
    (tmp_path / "b.yaml").write_text("flaws.eyes.delay_ms: 100\nflaws.eyes.loss: .2\n")
    stored = [apply_preset(Settings(), path).flaws for path in tmp_path.iterdir()]
    for spelling in [*stored, ["EYES.delay_ms = 100", "eyes.loss=0.2"]]:
        assert Flaws.of(spelling) == Flaws({"eyes": SenseFlaws(delay_ms=100, loss=0.2)})
    assert not Flaws.of("none")


@pytest.mark.parametrize(
    ("flaws", "cause"),
    [
        ("eyes.delay", "not like eyes.delay_ms=100"),
        ("eyes.dealy_ms=1", "Did you mean 'delay_ms'"),
        ("observaton.loss=0.1", "Did you mean 'observation'"),
        ("observation.loss=20", "from 0 to 1"),
        ("observation.loss=nan", "from 0 to 1"),
        (["observation.loss=0", "observation.loss=1"], "twice"),
        ("shoves.force_n=3", "need a built-in body"),
    ],
)
def test_a_bad_flaw_is_named(flaws, cause):
    with pytest.raises(MorphError, match=cause):
        make_worlds("tests.toys:Reach", 1, flaws=flaws)
