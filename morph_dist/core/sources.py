"""Where a user's task comes from: a file, a module, or a callable of this process.

A task's name holds no folder, so a project that has moved can resume. Folders are admitted to a
process, much as they join `sys.path`.
"""

import hashlib
import importlib
import importlib.machinery
import importlib.util
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from morph_dist.core.errors import MorphError

ISAAC_LAB = "isaaclab:"


class Source(NamedTuple):
    name: str
    folder: str | None
    """Where its file or module lies, unless that is installed."""


_folders: dict[str, Path] = {}
_given: dict[str, Callable[..., Any]] = {}
_trained: dict[Path, Callable[..., Any]] = {}
_importing: list[str] = []


def locate(task: str | Callable[..., Any]) -> Source:
    """Admit a task that the user has named. Nothing is imported yet."""
    if _importing:
        raise MorphError(
            f"{_importing[-1]} calls MORPH while it is being imported as a task. Put that call "
            'under `if __name__ == "__main__":`.'
        )
    if not isinstance(task, str):
        return _locate_callable(task)
    prefix, place, name = _parts(task)
    folder = None
    if place.endswith(".py"):
        path = Path(place).expanduser().absolute()
        if not path.is_file():
            raise MorphError(f"Task {task} cannot be imported: there is no file {path}.")
        task, folder = f"{prefix}{path.name}:{name}", path.parent.resolve()
    elif place:
        folder = _folder_of(place)
    elif name.endswith(".py"):
        raise MorphError(f"Name the function that makes the task too, as in {task}:make.")
    _given.pop(task, None)
    return _admit(task, folder)


def bind(task: str, run: Path) -> None:
    """Remember which callable, if any, this process trains a run on. Many may share a name."""
    _trained.pop(run.resolve(), None)
    if task in _given:
        _trained[run.resolve()] = _given[task]


def readmit(task: str, folder: str | None, run: Path) -> None:
    """Admit the task that a run names. A run may be a stranger's, so no code in it is trusted."""
    _, place, name = _parts(task)
    _given.pop(task, None)
    if factory := _trained.get(run.resolve()):
        return give(task, factory)
    if not place:
        return
    if place == "__main__" or "<" in name:
        raise MorphError(
            f"{run} was trained on a callable that no file names, {task}. Give it again as task, "
            "or put it at the top of a file and name that with --task."
        )
    if Path(place).name != place:
        raise MorphError(f"{run} names its task by a path, {task}. Name the task with --task.")
    homes = [Path(each) for each in (folder, Path.cwd()) if each]
    home = next((each for each in homes if _entry(each, place)), None)
    if any(path.resolve().is_relative_to(run.resolve()) for path in _on_the_way(homes, place)):
        raise MorphError(
            f"The code of {task} lies inside {run}, and opening a run executes nothing that it "
            f"holds. If you trust that code, name it with --task."
        )
    if home is None and (place.endswith(".py") or (folder and not _is_importable(place))):
        raise MorphError(
            f"The code of {task} is neither in {folder} nor in this folder. Say where it is "
            "with --task, or give its callable as task."
        )
    _admit(task, home)


def admitted(task: str) -> str:
    """The name of a task, which is located first unless that has been done."""
    return task if task in _folders else locate(task).name


def given(task: str) -> Callable[..., Any] | None:
    return _given.get(task)


def folder_of(task: str) -> Path | None:
    return _folders.get(task)


def adopt(task: str, folder: Path | None) -> None:
    """In another process, admit what the driver has."""
    _admit(task, folder)
    if folder:
        _search(folder)


def give(task: str, factory: Callable[..., Any]) -> None:
    _given[task] = factory


def entry_of(task: str) -> Path | None:
    """The file or top package of a task that is not installed."""
    folder = _folders.get(task)
    return _entry(folder, _parts(task)[1]) if folder else None


def module_of(task: str) -> tuple[ModuleType, str]:
    """Import a task's module. Also gives the name that follows the colon."""
    task = admitted(task)
    _, place, name = _parts(task)
    if folder := _folders.get(task):
        _search(folder)
    _importing.append(place)
    try:
        if folder and place.endswith(".py"):
            return _import_file(folder / place), name
        return importlib.import_module(place), name
    except (ImportError, SyntaxError, ValueError, TypeError) as error:
        raise MorphError(
            f"Task {task} cannot be imported: {error}. Install what it needs, or name its file, "
            "as in path/to/file.py:factory."
        ) from error
    finally:
        _importing.pop()


def _parts(task: str) -> tuple[str, str, str]:
    prefix = ISAAC_LAB if task.startswith(ISAAC_LAB) else ""
    place, _, name = task.removeprefix(prefix).rpartition(":")
    return prefix, place, name


def _admit(task: str, folder: Path | None) -> Source:
    _folders.pop(task, None)
    if folder:
        _folders[task] = folder
    return Source(task, str(folder) if folder else None)


def _search(folder: Path) -> None:
    """At the end, so that no file of the user's hides a library."""
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    importlib.invalidate_caches()


def _entry(folder: Path, place: str) -> Path | None:
    top = place.partition(".")[0]
    names = [place] if place.endswith(".py") else [f"{top}.py", top]
    return next((folder / name for name in names if name and (folder / name).exists()), None)


def _on_the_way(homes: list[Path], place: str) -> Iterator[Path]:
    """Every folder and file that importing `place` from one of these homes may look into."""
    parts = [place] if place.endswith(".py") else place.split(".")
    for home in (each for each in homes if _entry(each, place)):
        for depth in range(len(parts) + 1):
            path = home.joinpath(*parts[:depth])
            yield from filter(Path.exists, [path, Path(f"{path}.py")])


def _is_importable(module: str) -> bool:
    top = module.partition(".")[0]
    return top in sys.modules or (top.isidentifier() and bool(importlib.util.find_spec(top)))


def _folder_of(module: str) -> Path | None:
    """The current folder, the program's or one of PYTHONPATH, but none that pip manages."""
    own = [sys.prefix, sys.base_prefix]
    for folder in (Path(each).resolve() for each in [*sys.path, "."]):
        if _holds(folder, module):
            is_installed = folder.name.endswith("-packages") or any(map(folder.is_relative_to, own))
            return None if is_installed else folder
    return None


def _holds(folder: Path, module: str) -> bool:
    path = folder.joinpath(*module.split("."))
    return path.with_name(f"{path.name}.py").is_file() or (path / "__init__.py").is_file()


def _locate_callable(factory: Callable[..., Any]) -> Source:
    """One that has no name at the top of a file is known to this process and its actors alone."""
    if not callable(factory):
        raise MorphError(
            f"The task is a {type(factory).__name__}. Give a task's name, or a function that "
            "makes a new environment each time that it is called."
        )
    name = getattr(factory, "__qualname__", f"<{type(factory).__name__}>")
    module = sys.modules.get(getattr(factory, "__module__", ""))
    file = getattr(module, "__file__", None)
    if not (module and file and Path(file).is_file()):
        source = Source(f"__main__:{name}", None)
    elif module.__name__ == "__main__" or not _is_importable(module.__name__):
        source = locate(f"{file}:{name}") if file.endswith(".py") else Source(name, None)
    else:
        source = locate(f"{module.__name__}:{name}")
    give(source.name, factory)
    return source


def _import_file(path: Path) -> ModuleType:
    """Under its own name if that is free, so that its neighbours import the same module."""
    found = importlib.machinery.PathFinder.find_spec(path.stem)
    loaded = sys.modules.get(path.stem)
    origin = getattr(loaded, "__file__", None) if loaded else found and found.origin
    if origin and Path(origin).resolve() == path.resolve():
        return importlib.import_module(path.stem)
    name = f"morph_task_{hashlib.sha256(bytes(path)).hexdigest()[:8]}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec and spec.loader
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
