"""Checks what an actor records of real Isaac Lab tasks: python benchmarks/isaac/check.py"""

from pathlib import Path

import numpy as np

from morph_dist.cluster.assembly import build_actor, spec_of
from morph_dist.control.networks import Networks
from morph_dist.core.settings import Settings
from morph_dist.core.sources import locate

LIMIT_M, DECISIONS, CHUNKS = 1.1, 40, 12

for name in ("Counting-Direct", "Counting-Manager"):
    task = locate(f"isaaclab:{Path(__file__).with_name('carts.py')}:{name}").name
    spec, settings = spec_of(task), Settings()
    actor = build_actor(task, spec, settings, 0, {})
    weights = Networks(spec, settings.network).weights()
    chunks = [actor.collect(weights).chunk for _ in range(CHUNKS)]
    actor.close()
    rows = np.concatenate([chunk.rows[chunk.overlap :] for chunk in chunks])
    now, after = rows[:-1], rows[1:]
    acted, step = now["acted"], rows["observation"][..., -1]
    is_out = np.abs(after["observation"][..., 0]) > LIMIT_M
    assert (step == rows["step"]).all(), "an episode starts at 0, and no step is lost"
    assert (now["terminal"] == acted & is_out).all(), "the last observation is the one that ended"
    assert (now["cut_off"] == acted & ~is_out & (step[1:] == DECISIONS)).all()
    assert (np.abs(rows["observation"][step == 0][:, 0]) <= 1).all(), "a reset has happened"
    assert ((now["terminal"] | now["cut_off"]) == ~after["acted"]).all()
    if name == "Counting-Manager":
        assert (rows["observation"][..., -2] == (step - 1).clip(min=0)).all(), "history is whole"
    endings = now["terminal"].sum(), now["cut_off"].sum()
    assert min(endings) > 0
    print(f"{name}: {acted.sum()} steps, {endings[0]} terminals and {endings[1]} time-outs agree")
