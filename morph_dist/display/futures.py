"""Charts of the futures that are imagined at one moment, beside what really happens."""

import numpy as np
from PIL import Image, ImageDraw

from morph_dist.control.networks import Networks
from morph_dist.control.planning.calibration import HORIZONS
from morph_dist.control.planning.factors import HANDS, Layout
from morph_dist.control.planning.imagination import Futures, Imagination
from morph_dist.control.planning.planner import Plan
from morph_dist.control.tape import situations

BACKGROUND, OTHERS, CHOSEN, REAL, NOW = "#16161c", "#4f6f9f", "lime", "white", "#777777"
MARGIN = 16
DRAWN = 16
"""Continuations that are imagined for the picture alone, where no planner acts."""


class Charts:
    """Utility, and where there are hands, the nearer one's distance from the target."""

    def __init__(self, networks: Networks, rows: np.ndarray) -> None:
        """`rows` are a tape or a recording of the whole episode."""
        self._rows = rows
        self._imagination = Imagination(networks)
        layout = Layout(networks.spec)
        self._steered = layout.channels[layout.steered]
        self._hands = layout.channels[layout.factors.get("hand_object", slice(0))]
        self._real = {"utility": rows["utility"]}
        if len(self._hands):
            self._real["hand to target, m"] = _distance_m(rows["observation"][1:, self._hands])

    def draw(self, number: int, plan: Plan | None, size: int) -> np.ndarray:
        """uint8 `[size, size, 3]`, for the first world at that decision."""
        futures = plan.futures if plan else self._imagine(number)
        imagined = [futures.utility[0]]
        if len(self._hands):
            normaliser, hands = self._imagination.networks.normaliser, self._hands
            relation = futures.channels[0, ..., : len(hands)] * normaliser.deviation.numpy()[hands]
            imagined.append(_distance_m(relation + normaliser.mean.numpy()[hands]))
        chosen = int(plan.chosen[0]) if plan else 0
        height = size // len(imagined)
        charts = [
            _chart(title, real, curves, chosen, number, (size, height))
            for (title, real), curves in zip(self._real.items(), imagined, strict=True)
        ]
        return np.vstack(charts)

    def _imagine(self, number: int) -> Futures:
        networks, random = self._imagination.networks, np.random.default_rng(0)
        # A tape has no row for a decision that broke the world.
        at = np.array([min(number, len(self._rows) - 1)])
        situation = situations(self._rows, at, networks.settings.window)
        noise = random.standard_normal((1, DRAWN, HORIZONS["long"], networks.spec.action_size))
        noise[:, 0] = 0
        contacts = random.logistic(size=(1, HORIZONS["long"], len(networks.model.touch)))
        return self._imagination.futures(situation, noise, contacts, channels=self._steered)


def _distance_m(from_hands_m: np.ndarray) -> np.ndarray:
    by_hand = from_hands_m.reshape(*from_hands_m.shape[:-1], len(HANDS), 3)
    return np.linalg.norm(by_hand, axis=-1).min(-1)


def _chart(
    title: str, real: np.ndarray, curves: np.ndarray, chosen: int, now: int, size: tuple[int, int]
) -> np.ndarray:
    """It shows one long horizon before the present and one after."""
    image = Image.new("RGB", size, BACKGROUND)
    draw, (width, height), reach = ImageDraw.Draw(image), size, HORIZONS["long"]
    low, high = real.min(initial=0), real.max(initial=0) + 1e-9

    def line(values: np.ndarray, first: int, colour: str, weight: int) -> None:
        x = width * (np.arange(len(values)) + first - now + reach) / (2 * reach)
        share = np.nan_to_num((values - low) / (high - low)).clip(-1, 2)
        y = height - MARGIN / 2 - share * (height - 2 * MARGIN)
        draw.line(np.column_stack([x, y]).ravel().tolist(), colour, weight)

    draw.line([width / 2, MARGIN, width / 2, height], NOW)
    for curve in curves:
        line(curve, now, OTHERS, 1)
    line(real, 0, REAL, 2)
    line(curves[chosen], now, CHOSEN, 2)
    draw.text((3, 1), f"{title}, {low:.2g} to {high:.2g}", REAL)
    draw.text((width - 3, 1), "imagined", CHOSEN, anchor="ra")
    return np.asarray(image)
