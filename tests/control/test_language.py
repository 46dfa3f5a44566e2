import dataclasses
import shutil

import gymnasium
import numpy as np
import pytest

import morph_dist
from morph_dist import MorphError
from morph_dist.cluster.assembly import spec_of
from morph_dist.control.language.phrases import understand
from morph_dist.core.run import Run, plain
from morph_dist.perception.solids.substrate import substrate_of
from morph_dist.verbs.demo import SHIPPED
from tests.parts import fingerprint

NAMES = {("dax",), ("wug",), ("salt", "and", "pepper"), ("ü",)}


@pytest.fixture
def run(tmp_path):
    """The shipped policy can take a ball in `fetch` too."""
    run = Run(shutil.copytree(SHIPPED, tmp_path / "run"))
    run.write_manifest(
        dataclasses.replace(run.manifest(), task="fetch", spec=plain(spec_of("fetch")))
    )
    release = run.releases.load(0)
    run.releases.add(release.weights, release.encoder, release.record | {"journal_position": 0})
    return run


@pytest.mark.parametrize(
    "text",
    [
        "lift the dax",
        "Could you PICK the Dax up, please?",
        "not the wug, the dax",
        "Leave the wug and grab the dax instead",
        "i\u2019d like the dax",
        "get hold of the little dax right now",
        "the dax",
    ],
)
def test_a_request_is_understood(text):
    assert understand(text, NAMES) == ("lift", (("dax",),), ())


@pytest.mark.parametrize(
    "text",
    [
        "don't lift the dax",
        "throw the dax",
        "the dax is heavy",
        "lift the dax or the wug",
        "lift the blicket next to the dax",
        "take a photo of the dax",
        "I picked up the dax",
        "I'll get the dax",
        "the dax looks hard to pick up",
        "fetch the dax's neighbour",
        "lift the dax. No, wait",
        "",
    ],
)
def test_anything_else_lifts_nothing(text):
    assert understand(text, NAMES).deed != "lift" or not understand(text, NAMES).names


def test_a_name_may_be_any_words():
    assert understand("get Salt and Pepper", NAMES).names == (("salt", "and", "pepper"),)
    assert understand("lift U\u0308", NAMES).names == (("ü",),)


def lifts(robot, episode, thing):
    robot.reset(0, episode, thing)
    while not (step := robot.step()).is_over:
        pass
    return step.success


def test_words_pick_the_thing_and_outlive_a_promotion(run):
    with morph_dist.simulate(run.folder) as robot:
        thing = robot.thing
        robot.name(robot.meet(), "dax")
        robot.reset(0, 1, thing - thing % 3 + (thing + 1) % 3)
        robot.name(robot.meet(), "wug")
    release = run.releases.load(None)
    substrate = substrate_of(release.encoder)
    substrate.lineage.promote(np.eye(substrate.lineage.size), substrate.lineage.size)
    run.releases.add(release.weights, substrate.weights(), release.record | {"encoder_version": 1})
    with morph_dist.simulate(run.folder) as robot:
        robot.instruct("please pick up the dax")
        assert sum(lifts(robot, episode, thing) for episode in (2, 3, 4)) >= 2
        robot.instruct("lift the wug")
        assert not any(lifts(robot, episode, thing) for episode in (2, 3))


def test_doubt_is_a_question_and_testimony_is_only_kept(run):
    agent, env = morph_dist.load(run.folder), gymnasium.make("morph/Fetch-v0")
    identities = []
    for seed in (1, 2):
        observation, _ = env.reset(seed=seed)
        identities.append(agent.meet(env.unwrapped.errand.show(0)))
        agent.name(identities[-1], "Dax", speaker="teacher")
    assert agent.meet(env.unwrapped.errand.show(0)) == identities[1] != identities[0]

    def action():
        agent.reset()
        return agent.act(observation, env.unwrapped.errand)

    assert "'blicket'" in agent.instruct("lift the blicket").question
    assert "2 things are called 'dax'" in agent.instruct("lift the dax").question
    assert not action().any()
    agent.unname(identities[0], "dax")
    assert agent.instruct("lift the dax").identity == identities[1]
    before, things = action(), fingerprint(run.dialogue / "things")
    agent.tell("The dax is the one on the left.", speaker="visitor")
    assert before.any() and np.array_equal(action(), before)
    assert fingerprint(run.dialogue / "things") == things
    (told,) = morph_dist.load(run.folder).testimony(identities[1])
    assert told.speaker == "visitor" and told.referents == (identities[1],)
    assert (np.diff([each.received_s for each in agent.dialogue]) >= 0).all()
    for arguments, cause in [((7, "a dax"), "no identity 7"), ((identities[0], "up"), "a name")]:
        with pytest.raises(MorphError, match=cause):
            agent.name(*arguments)
    with pytest.raises(MorphError, match="as one of fetch"):
        morph_dist.load(SHIPPED).instruct("lift the dax")
