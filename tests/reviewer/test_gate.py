import dataclasses
import math

import pytest

from morph_dist.core.reviews import Change, Trial, Verdict
from morph_dist.reviewer.gate import judge_encoder

SAME = Change(0.9, 0.9, 0.0)
SURPRISE = Change(-2.0, -2.0, 0.0)
GOOD = Trial("retrieval", 24, 24, True, SAME, SAME, SAME, 0.02, 0.1, 0.01, SAME, SURPRISE, SURPRISE)
GOOD = dataclasses.replace(GOOD, remedy=Change(0.8, 0.83, 0.01))


@pytest.mark.parametrize(
    ("changes", "failed"),
    [
        ({}, ()),
        ({"is_finite": False}, ("finite",)),
        ({"old_identities": 23}, ("evidence",)),
        ({"recent_identities": 0}, ("evidence",)),
        ({"migrated": Change(0.9, 0.8999, 0.1)}, ("identities",)),
        ({"re_encoded": Change(0.9, 0.88, 0.0)}, ("identities",)),
        ({"resonance": Change(0.9, 0.88, 0.0)}, ("resonance",)),
        ({"mean_residual": 0.06}, ("migration",)),
        ({"tail_residual": 0.26}, ("migration",)),
        ({"distortion": math.nan}, ("migration",)),
        ({"operators": Change(0.9, 0.5, 0.0)}, ("dynamics",)),
        ({"decoder": Change(-2.0, -1.9, 0.0)}, ("dynamics",)),
        ({"residual_head": Change(-2.0, -1.9, 0.0)}, ("dynamics",)),
        ({"remedy": Change(0.8, 0.83, 0.02)}, ("remedy",)),
        ({"remedy": SAME}, ("remedy",)),
    ],
)
def test_each_check_can_fail_alone(changes, failed):
    verdict = judge_encoder(dataclasses.replace(GOOD, **changes))
    assert (verdict.passed, verdict.failed) == (not failed, failed)


def test_what_was_not_measured_fails_and_so_does_worse_control():
    assert len(judge_encoder(Trial("retrieval", 99, 99)).failed) == 5
    assert judge_encoder(GOOD, Verdict(False, "success 50%")).failed == ("control",)
