"""The ratios of the times, and the plot of every heat."""

from pathlib import Path

from entries import COURSES, PEERS
from heats import MORPH, Heat
from matplotlib import colormaps
from matplotlib.figure import Figure

COLOURS = {MORPH: "black"} | dict(zip(PEERS, colormaps["Paired"].colors[::-1], strict=False))


def report(heats: list[Heat], picture: Path) -> None:
    own = {(heat.task, heat.seed): heat.goal_s for heat in heats if heat.system == MORPH}
    for heat in heats:
        print(heat.summary + _ratio(heat, own.get((heat.task, heat.seed))))
    _plot(heats, picture)


def _ratio(heat: Heat, own_s: float | None) -> str:
    if heat.system == MORPH or not own_s or (heat.points[-1][0] < own_s and not heat.goal_s):
        return ""
    if heat.goal_s:
        return f"; {heat.goal_s / own_s:.2f} times MORPH's time"
    return f"; more than {heat.points[-1][0] / own_s:.2f} times MORPH's time"


def _plot(heats: list[Heat], picture: Path) -> None:
    figure, lines = Figure(figsize=(11, 7), layout="constrained"), {}
    for axes, (task, course) in zip(figure.subplots(2, 2).flat, COURSES.items(), strict=True):
        for heat in (heat for heat in heats if heat.task == task):
            minutes, scores = zip(*((s / 60, score) for s, _, score in heat.points), strict=True)
            style = dict(color=COLOURS[heat.system], marker=".", linewidth=1.2)
            (lines[heat.system],) = axes.plot(minutes, scores, **style)
        axes.axhline(course.goal, color="grey", linestyle=":")
        axes.set(title=task, xlabel="minutes from launch", ylabel=course.measure.replace("_", " "))
        axes.set_xlim(left=0)
        axes.grid(True, alpha=0.3)
    figure.legend(lines.values(), lines, loc="outside right upper")
    figure.savefig(picture, dpi=100)
