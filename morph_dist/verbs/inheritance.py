"""What `train --init` takes from a release of another run."""

from dataclasses import dataclass, replace
from pathlib import Path

from morph_dist.core.binding import Binding, Swap, swap
from morph_dist.core.errors import MorphError
from morph_dist.core.flaws import Flaws
from morph_dist.core.releases import Release
from morph_dist.core.run import Manifest, Origin, Run
from morph_dist.core.settings import NetworkSettings, Settings, leaves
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

    @property
    def network(self) -> NetworkSettings:
        """The width is pinned, since more senses might otherwise change it."""
        settings = self.manifest.settings.network
        return replace(settings, width=settings.units(self.manifest.task_spec.observation_size))

    def bequest(self, task: str, spec: TaskSpec, settings: Settings) -> tuple[Release, Swap]:
        """The parts of the release that serve in `task`, fitted to it. The others are new."""
        from morph_dist.cluster.assembly import first_encoder
        from morph_dist.control.graft import graft
        from morph_dist.control.networks import Networks
        from morph_dist.control.released import networks_of

        release, old, network = self.release, self.manifest.binding, settings.network
        found = swap(old, Binding(spec, Flaws.of(settings.flaws)))
        where = f"release {release.number} of {self.run.folder}"
        keeps_eyes = found.fates.get("encoder") == "reuse"
        if found.misfit and not keeps_eyes:
            raise MorphError(
                f"{task} cannot start from {where}: it {found.misfit}, so all must be learned "
                "again. Name a release with the same senses and actions, or leave out --init."
            )
        if found.misfit:
            return replace(release, weights=Networks(spec, network, settings.seed).weights()), found
        shape = replace(network, width=network.units(spec.observation_size))
        for (name, was, about), (_, now, _) in zip(
            leaves(self.network), leaves(shape), strict=True
        ):
            if about.get("fixed") and was != now:
                raise MorphError(
                    f"network.{name} is {was} in {where} and cannot become {now}. "
                    "Leave it out, or leave out --init."
                )
        networks_of(old.spec, network, release.weights)
        weights = graft(release.weights, old.spec, spec, network)
        encoder = release.encoder if keeps_eyes else first_encoder(spec)
        return replace(release, weights=weights, encoder=encoder), found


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
