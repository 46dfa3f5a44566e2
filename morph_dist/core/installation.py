"""Which of MORPH's libraries and extras are installed."""

from importlib import metadata

from packaging.requirements import Requirement

_PACKAGE = "morph-dist"


def version() -> str:
    return metadata.version(_PACKAGE)


def libraries() -> dict[str, str | None]:
    needs = map(Requirement, metadata.requires(_PACKAGE) or ())
    applying = (need for need in needs if not need.marker or need.marker.evaluate({"extra": ""}))
    return {need.name: _version(need) for need in applying}


def extras() -> dict[str, bool]:
    names = metadata.metadata(_PACKAGE).get_all("Provides-Extra") or ()
    return {name: _is_complete(_PACKAGE, name) for name in names}


def _is_complete(package: str, extra: str) -> bool:
    """An extra that asks for nothing on this platform is not available on it."""
    needs = [
        need
        for need in map(Requirement, metadata.requires(package) or ())
        if need.marker
        and need.marker.evaluate({"extra": extra})
        and not need.marker.evaluate({"extra": ""})
    ]
    return bool(needs) and all(
        _version(need) and all(_is_complete(need.name, inner) for inner in need.extras)
        for need in needs
    )


def _version(need: Requirement) -> str | None:
    try:
        return metadata.version(need.name)
    except metadata.PackageNotFoundError:
        return None
