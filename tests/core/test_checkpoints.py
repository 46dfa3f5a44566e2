import errno

import numpy as np
import pytest

from morph_dist import MorphError
from morph_dist.core import files
from morph_dist.core.checkpoints import COPIES, Checkpoints
from tests.parts import fingerprint


def add(checkpoints, names, previous=None, fetched=None):
    def fetch(keeper, name):
        if name == "too much":
            raise OSError(errno.ENOSPC, "No space left on device")
        if fetched is not None:
            fetched.append(name)
        return {"name": name, "rows": np.arange(9)}

    saved = previous.blocks if previous else {}
    return checkpoints.add({"names": list(names)}, {"ring": list(names)}, fetch, saved, previous)


def test_only_new_blocks_are_written_and_only_those_of_the_last_two_are_kept(tmp_path):
    checkpoints, last, fetched = Checkpoints(tmp_path), None, []
    for names in ("ab", "abc", "bcd", "cde"):
        last = add(checkpoints, names, last, fetched)
    assert fetched == list("abcde")
    assert files.numbered(tmp_path) == [2, 3]
    kept = [checkpoints.read_block(path.name)["name"] for path in (tmp_path / "replay").iterdir()]
    assert sorted(kept) == list("bcde")
    latest = checkpoints.latest().blocks["ring"]
    assert [checkpoints.read_block(file)["name"] for file in latest.values()] == list("cde")


def test_a_checkpoint_that_fails_part_way_leaves_nothing_and_harms_nothing(tmp_path):
    checkpoints = Checkpoints(tmp_path)
    last = add(checkpoints, "b", add(checkpoints, "a"))
    before = fingerprint(tmp_path)
    with pytest.raises(OSError, match="No space"):
        add(checkpoints, ["c", "too much"], last)
    assert fingerprint(tmp_path) == before


def test_damage_is_named_and_passed_over_copy_by_copy(tmp_path):
    checkpoints = Checkpoints(tmp_path)
    add(checkpoints, "b", add(checkpoints, "a"))
    paths = [tmp_path / number / copy for number in ("000001", "000000") for copy in COPIES]
    for count, expected in enumerate(("b", "a", "a"), 1):
        paths[count - 1].write_bytes(paths[count - 1].read_bytes()[:-9])
        reports = []
        assert checkpoints.latest(reports.append).state == {"names": [expected]}
        assert [report.split()[0] for report in reports] == list(map(str, paths[:count]))
    add(checkpoints, "c", checkpoints.latest())
    assert files.numbered(tmp_path) == [0, 2], "the sound one stays, not the newer, damaged one"
    for path in tmp_path.glob("0*/*"):
        path.unlink()
    with pytest.raises(MorphError, match="No other checkpoint can be read"):
        checkpoints.latest()
