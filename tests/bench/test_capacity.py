import morph_dist
from tests.parts import SMALL


def test_capacity_measures_a_shard_and_the_broadcast(tmp_path):
    result = morph_dist.bench("capacity", out=tmp_path, count=2, config=SMALL)
    assert [row["producers"] for row in result["table"]] == [1, 2]
    assert all(figure > 0 for row in result["table"] for figure in row.values())
    assert result["sequences_per_shard_cpu_s"] > 0 and (tmp_path / "capacity.png").stat().st_size
