import dataclasses

import numpy as np
import pytest

from morph_dist import MorphError
from morph_dist.core import files
from morph_dist.core.journal import Entry, Journal, Trace
from tests.parts import assert_same


def entry(identity):
    random = np.random.default_rng(identity)
    return Entry(identity, Trace(*(random.random((3, 4)) for _ in range(5))), 0)


def test_entries_come_back_in_order_after_a_write_that_was_cut_off(tmp_path):
    Journal(tmp_path).append([entry(0), entry(1)])
    (tmp_path / ".draft-000001.npz").write_bytes(b"PK")
    Journal(tmp_path).append([entry(2)])
    read = [dataclasses.asdict(each) for each in Journal(tmp_path).read()]
    assert_same(read, [dataclasses.asdict(entry(identity)) for identity in range(3)])


@pytest.mark.parametrize("harm", ["missing", "short", "newer"])
def test_a_page_that_cannot_be_read_is_named_and_never_skipped(tmp_path, harm):
    for identity in range(2):
        Journal(tmp_path).append([entry(identity)])
    page = tmp_path / "000000.npz"
    page.write_bytes(page.read_bytes()[:-9])
    if harm == "missing":
        page.unlink()
    if harm == "newer":
        files.write_state(page, {"format": 2})
    with pytest.raises(MorphError, match=r"000000\.npz (cannot be read|has format 2)"):
        Journal(tmp_path).read()
