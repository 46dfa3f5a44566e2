"""`export`."""

from pathlib import Path
from typing import Any

from morph_dist.core import files
from morph_dist.core.errors import MorphError
from morph_dist.core.run import Run

TOLERANCE = 1e-4


def export(run: str | Path, file: str | Path, *, release: int | None = None) -> dict[str, Any]:
    """Write a release's policy, by default the latest's, as ONNX. It needs no simulator.

    The result describes each input and output, as the file's metadata does.
    """
    folder, path = Run(run), Path(file).expanduser()
    manifest = folder.manifest()
    if path.suffix.lower() != ".onnx" or path.is_dir():
        raise MorphError(f"{path} is not an ONNX file's name. End it in .onnx.")
    loaded, spec = folder.releases.load(release), manifest.task_spec

    from morph_dist.control.graph import Graph, describe, largest_difference, trace
    from morph_dist.control.released import networks_of

    graph = Graph(networks_of(spec, manifest.settings.network, loaded.weights))
    about = {
        "task": manifest.task,
        "release": loaded.number,
        "weights_sha256": loaded.weights_sha256,
        "decision_s": spec.decision_s,
    }
    model = trace(graph, about)
    with files.whole(path) as draft:
        draft.write_bytes(model)
    difference = largest_difference(graph, model)
    problems = []
    if not difference <= TOLERANCE:
        problems = [f"In onnxruntime its commands differ from the release's by over {TOLERANCE}."]
    left_out = {"planner": manifest.settings.planner.mode != "off", "tracker": spec.has_eyes}
    return {
        "ok": not problems,
        "problems": problems,
        "file": str(path),
        "bytes": len(model),
        **about,
        "left_out": [part for part, is_used in left_out.items() if is_used],
        "largest_difference": difference,
        **describe(graph),
    }
