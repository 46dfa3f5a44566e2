"""`demo`."""

from pathlib import Path
from typing import Any

from morph_dist.verbs.replay import replay

SHIPPED = Path(__file__).parent.parent / "trained" / "lift"
"""A run that has only its settings and one release. `benchmarks/ship.py` writes it."""
VIDEO = Path("morph-demo.mp4")


def demo(video: str | Path = VIDEO, *, episode: int = 0, show: bool = False) -> dict[str, Any]:
    """Film the `lift` release that comes with MORPH. `show` opens the video."""
    result = replay(SHIPPED, video, episode=episode)
    if show:
        import webbrowser

        webbrowser.open(Path(result["video"]).absolute().as_uri())
    return result | {"run": str(SHIPPED)}
