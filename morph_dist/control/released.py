"""The parts of an agent, from what a run has stored. None of them needs a simulator."""

from morph_dist.control.networks import Networks
from morph_dist.core.errors import MorphError
from morph_dist.core.records import Weights
from morph_dist.core.releases import Release
from morph_dist.core.run import Run
from morph_dist.core.settings import NetworkSettings
from morph_dist.core.spec import TaskSpec
from morph_dist.perception.perceiver import Recall


def networks_of(spec: TaskSpec, settings: NetworkSettings, weights: Weights) -> Networks:
    networks = Networks(spec, settings)
    try:
        networks.adopt(weights)
    except RuntimeError as error:
        raise MorphError(
            "The stored weights do not fit the networks of this MORPH. Install the version that "
            f"made them. {str(error).splitlines()[1].strip()[:300]}"
        ) from error
    return networks


def recall_of(run: Run, release: Release, spec: TaskSpec) -> Recall | None:
    """Memory as it was at the release, for one batch of worlds."""
    if not spec.has_errands:
        return None
    from morph_dist.perception.solids.seeker import overlay

    return overlay(spec, run.manifest().settings.memory, release.encoder, run.identities(release))
