import numpy as np
import pytest

from morph_dist import MorphError
from morph_dist.core.releases import Releases
from morph_dist.core.reviews import Evidence
from morph_dist.core.run import plain


def release(releases, success, encoder=0):
    record = {"encoder_version": encoder, "evidence": plain(Evidence(9, 0.0, success, 0.0, 0.0))}
    number = releases.add({"w": np.zeros(1)}, {}, record | {"kind": "control"})
    releases.prune()
    return number


def test_the_best_the_last_five_each_encoders_first_and_the_pinned_are_kept(tmp_path):
    releases = Releases(tmp_path)
    for number in range(20):
        assert release(releases, 0.9 if number == 3 else 0.89, encoder=number // 8) == number
        if number in (5, 6):
            releases.pin(number)
    assert releases.kept() == [0, 3, 5, 6, 8, 15, 16, 17, 18, 19]
    assert releases.best().success_rate == 0.9
    releases.unpin(5)
    release(releases, 1.0, encoder=2)
    assert releases.kept() == [0, 6, 8, 16, 17, 18, 19, 20]
    for ask in (releases.pin, releases.load):
        with pytest.raises(MorphError, match=r"no release 3\. Give one of 0, 6, 8, 16"):
            ask(3)
