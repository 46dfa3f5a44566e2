"""Things are named once under an early encoder, and asked for in other words under each one."""

import json
import tempfile
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np

from morph_dist.bench.gates import verdict
from morph_dist.control.planning.calibration import Calibration
from morph_dist.control.released import Player
from morph_dist.control.robot import Robot
from morph_dist.core.dialogue import Dialogue
from morph_dist.core.errors import MorphError
from morph_dist.core.run import Run
from morph_dist.core.statistics import wilson_interval
from morph_dist.worlds.fetch_objects import SIBLINGS
from morph_dist.worlds.tasks import make_worlds

MOST_SHOWINGS = 3


def language(out: Path, run: Run, seed: int, count: int) -> dict[str, Any]:
    """Each of `count` balls has a look-alike that is named too. Both lie in its scenes."""
    phrases = json.loads(resources.files(__package__).joinpath("phrases.json").read_bytes())
    records, random = run.releases.records(), np.random.default_rng(seed)
    latest = max(records)
    earlier = [
        n for n in records if records[n]["encoder_version"] < records[latest]["encoder_version"]
    ]
    if not earlier:
        raise MorphError(f"{run.folder} has promoted no encoder yet. Let it train for longer.")
    words = _words(random, 3 * count).reshape(3, count).tolist()
    with tempfile.TemporaryDirectory() as folder:
        robots = {n: _robot(run, n, Dialogue(Path(folder))) for n in (max(earlier), latest)}
        first, things, showings = robots[max(earlier)], [], 0
        for at, (name, other, _) in enumerate(zip(*words, strict=True)):
            first.reset(seed, at)
            things.append(thing := first.thing)
            sibling = thing - thing % SIBLINGS + (thing + 1) % SIBLINGS
            showings += _introduce(first, seed, at, thing, name)
            showings += _introduce(first, seed, at, sibling, other)
        table: list[dict[str, Any]] = []
        for number, robot in robots.items():
            understood, successes = 0, 0
            for at, (thing, name, other, _) in enumerate(zip(things, *words, strict=True)):
                request = phrases["requests"][at % len(phrases["requests"])]
                reply = robot.instruct(request.format(name=name, other=other))
                understood += reply.identity is not None
                robot.reset(seed, MOST_SHOWINGS * count + at, thing)
                while not (step := robot.step()).is_over:
                    pass
                successes += step.success
            row = {"release": number, "encoder": records[number]["encoder_version"]}
            row |= {"requests": count, "understood": understood, "successes": successes}
            table.append(row | {"interval": wilson_interval(successes, count)})
        doubts = _doubts(robots[latest], phrases, words)
    gates = {
        f"85% with release {row['release']}": row["successes"] >= 0.85 * count for row in table
    }
    gates["doubtful names are questioned"] = doubts["unknown"] == doubts["ambiguous"] == 1
    figures = {"showings": showings / (2 * count), "not_acted_on": doubts, "table": table}
    return verdict(out, gates, figures)


def _robot(run: Run, number: int, dialogue: Dialogue) -> Robot:
    release, worlds = run.releases.load(number), make_worlds("fetch", 1)
    player, calibration = Player.of(run, release), Calibration.of(release.weights)
    return Robot(worlds, player, calibration, dialogue, worlds.close)


def _introduce(robot: Robot, seed: int, episode: int, thing: int, name: str) -> int:
    """Show it until it is made out. Gives how often that was."""
    for showing in range(MOST_SHOWINGS):
        robot.reset(seed, MOST_SHOWINGS * episode + showing, thing)
        if (identity := robot.meet()) is not None:
            robot.name(identity, name)
            break
    return showing + 1


def _doubts(
    robot: Robot, phrases: dict[str, list[str]], words: list[list[str]]
) -> dict[str, float]:
    """The share of each kind that gets a question, or for `others` that moves nothing."""
    known, other, unknown = (each[0] for each in words)
    for identity in robot.identities[-2:]:
        robot.name(identity, "twin")
    shares = {}
    for kind, name in (("unknown", unknown), ("ambiguous", "twin")):
        texts = [each.format(name=name, other=other) for each in phrases["requests"]]
        shares[kind] = float(np.mean([bool(robot.instruct(text).question) for text in texts]))
    texts = [each.format(name=known, other=other) for each in phrases["others"]]
    wanted = robot.instruct(f"lift the {known}").identity
    return shares | {
        "others": float(np.mean([robot.instruct(t).identity != wanted for t in texts]))
    }


def _words(random: np.random.Generator, count: int) -> np.ndarray:
    onsets = ["bl", "d", "f", "gr", "k", "m", "n", "pl", "s", "t", "v", "w", "z"]
    syllables = [onset + vowel + coda for onset in onsets for vowel in "aeiou" for coda in "bgmpx"]
    picks = np.divmod(random.choice(len(syllables) ** 2, count, replace=False), len(syllables))
    return np.char.add(*(np.take(syllables, pick) for pick in picks))
