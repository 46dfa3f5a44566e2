"""What `train --init` takes from a release of another run."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from morph_dist.core.errors import MorphError
from morph_dist.core.releases import Release
from morph_dist.core.run import Manifest, Origin, Run
from morph_dist.core.settings import NetworkSettings, leaves
from morph_dist.core.spec import TaskSpec
from morph_dist.verbs.stage import release_at


@dataclass(frozen=True)
class Parent:
    run: Run
    manifest: Manifest
    release: Release

    @property
    def origin(self) -> Origin:
        own, release = self.manifest.origin, self.release
        return Origin(
            run=str(self.run.folder.resolve()),
            release=release.number,
            task=self.manifest.task,
            env_steps=release.record["env_steps"],
            weights_sha256=release.weights_sha256,
            encoder_versions=len(release.encoder.get("sizes", ())),
            generation=own.generation + 1 if own else 1,
        )

    def check(self, task: str, spec: TaskSpec, network: NetworkSettings) -> None:
        """The task may differ, but each channel and each action must keep its place and meaning."""
        where = f"release {self.release.number} of {self.run.folder}"
        bodies = _connections(self.manifest.task_spec), _connections(spec)
        for theirs, ours in itertools.zip_longest(*bodies, fillvalue="nothing more"):
            if theirs != ours:
                raise MorphError(
                    f"{task} cannot start from {where}, whose body has {theirs} where this one "
                    f"has {ours}. Name a release with the same senses and actions, or leave out "
                    "--init."
                )
        pairs = zip(leaves(self.manifest.settings.network), leaves(network), strict=True)
        for (name, old, _), (_, new, _) in pairs:
            if old != new:
                raise MorphError(
                    f"network.{name} is {old} in {where} and cannot become {new}. "
                    "Leave it out, or leave out --init."
                )
        from morph_dist.control.released import networks_of

        networks_of(spec, network, self.release.weights)

    def bequeath(self, heir: Run) -> None:
        heir.inherit(self.release, self.run.identities(self.release))


def parent_of(run: Run, init: str | Path | None) -> Parent | None:
    """The release that `run` has yet to inherit from. Once it has, the parent is not needed."""
    if run.is_vacant:
        return None if init is None else _parent(*release_at(init))
    origin = run.manifest().origin
    if init is not None:
        source, number = release_at(init)
        if not origin or not _names(source, number, origin):
            began = f"from {origin.run}:{origin.release}" if origin else "without --init"
            raise MorphError(
                f"{run.folder} was started {began}, so it cannot start from {init}. "
                "Leave out --init to resume it, or start another run with --run."
            )
    if origin and not run.has_inherited:
        return _parent(Run(origin.run), origin.release)
    return None


def _parent(run: Run, number: int | None) -> Parent:
    return Parent(run, run.manifest(), run.releases.load(number))


def _names(source: Run, number: int | None, origin: Origin) -> bool:
    """A parent that has been moved is known by its weights."""
    if number not in (None, origin.release):
        return False
    if str(source.folder.resolve()) == origin.run:
        return True
    if origin.release not in source.releases.kept():
        return False
    return source.releases.load(origin.release).weights_sha256 == origin.weights_sha256


def _connections(spec: TaskSpec) -> Iterator[str]:
    """All that weights take for granted, from the coarse to the fine."""
    yield "the senses " + ", ".join(f"{sense.name} ({sense.size})" for sense in spec.senses)
    yield f"an action of size {spec.action_size}"
    for sense in spec.senses:
        yield f"{sense.name} with {sense.relations} relations{', as touch' * sense.touch}"
        yield from (f"the channel {name} in {sense.name}" for name in sense.channels)
    for each in spec.actuators:
        yield f"the actuator {each.name} from {each.low:g} to {each.high:g}"
    if interface := spec.interface:
        yield from (f"{field.name} of shape {field.shape}" for field in interface.fields)
        for place, bounds in enumerate(zip(*interface.action.bounds, strict=True)):
            yield f"action {place} from {bounds[0]:g} to {bounds[1]:g}"
