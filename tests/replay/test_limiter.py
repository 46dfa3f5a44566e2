import math

from hypothesis import given
from hypothesis import strategies as st

from morph_dist.replay.limiter import Limiter


@given(
    st.floats(1e-3, 16),
    st.integers(1, 500),
    st.integers(1, 64),
    st.integers(0, 600),
    st.booleans(),
    st.lists(st.tuples(st.booleans(), st.integers(0, 200)), min_size=50, max_size=200),
)
def test_rule_6_the_limiter_holds_its_ratio_and_never_blocks_both_sides(
    ratio, warmup, round_updates, slack, has_ceiling, turns
):
    ceiling = round_updates + 200 * ratio if has_ceiling else math.inf
    limiter = Limiter(ratio, warmup, round_updates, ceiling=ceiling)
    total = updates = 0
    for actor_first, steps in turns:
        may_insert = limiter.may_insert(200, slack)
        assert may_insert or limiter.rounds_owed >= 1
        if may_insert and (actor_first or not limiter.rounds_owed):
            total += steps
            limiter.inserted(steps, total)
        else:
            updates += round_updates
            limiter.updated(round_updates)
        owed = max(0, total - warmup) * ratio - updates
        most = min(ceiling, max(slack * ratio, round_updates) + 200 * ratio)
        assert -1e-6 <= owed <= most + 1e-6


def test_spare_updates_are_bounded_by_the_steps_and_never_hold_an_actor_back():
    limiter = Limiter(0.1, 100, 8, spare_per_step=0.5)
    limiter.inserted(100, 100)
    assert limiter.take_spare(99) == 0
    for total in (200, 300, 400):
        limiter.inserted(100, total)
    assert limiter.take_spare(2) == 2
    assert limiter.take_spare(99) == (8 + 50 - 16) // 8
    limiter.updated(7 * 8)
    assert limiter.credit == 30
