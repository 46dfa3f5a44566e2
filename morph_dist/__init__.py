"""MORPH: a distributed actor-learner system whose updates are reviewed before release."""

import importlib

from morph_dist.core.errors import MorphError

# `bench` and `replay` each name a subpackage and a verb. Python binds a subpackage here only when
# it is first imported, so importing it now lets the verb keep the name.
importlib.import_module("morph_dist.bench")
importlib.import_module("morph_dist.replay")

from morph_dist.verbs.audit import audit  # noqa: E402
from morph_dist.verbs.bench import bench  # noqa: E402
from morph_dist.verbs.compare import compare  # noqa: E402
from morph_dist.verbs.demo import demo  # noqa: E402
from morph_dist.verbs.doctor import doctor  # noqa: E402
from morph_dist.verbs.evaluate import evaluate  # noqa: E402
from morph_dist.verbs.export import export  # noqa: E402
from morph_dist.verbs.identify import identify  # noqa: E402
from morph_dist.verbs.load import load, simulate  # noqa: E402
from morph_dist.verbs.pin import pin  # noqa: E402
from morph_dist.verbs.replay import replay  # noqa: E402
from morph_dist.verbs.rollback import rollback  # noqa: E402
from morph_dist.verbs.scale import scale  # noqa: E402
from morph_dist.verbs.status import status  # noqa: E402
from morph_dist.verbs.swap import swap  # noqa: E402
from morph_dist.verbs.train import train  # noqa: E402
from morph_dist.worlds.gym.registry import register  # noqa: E402

register()

eval = evaluate

__all__ = [
    "MorphError",
    "audit",
    "bench",
    "compare",
    "demo",
    "doctor",
    "evaluate",
    "export",
    "identify",
    "load",
    "pin",
    "replay",
    "rollback",
    "scale",
    "simulate",
    "status",
    "swap",
    "train",
]
