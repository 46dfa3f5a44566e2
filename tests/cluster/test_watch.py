import pytest

from morph_dist.cluster.watch import Watch
from morph_dist.core.settings import RecoverySettings


def complaint_after(watch, answers):
    """The second at which a role in a job is given up, and why."""
    for second in range(1, 9999):
        watch.tick(1)
        if answers:
            watch.heard()
        if complaint := watch.complaint():
            return second, complaint


@pytest.mark.parametrize(
    ("trusted", "answers", "steady", "earlier_s", "second", "cause"),
    [
        (True, False, False, None, 11, "silence_s"),
        (False, False, False, None, 121, "silence_s"),
        (True, True, False, 1, 1201, "job_minutes"),
        (True, True, True, None, 1201, "job_minutes"),
        (True, True, True, 1, 20, "at most 1.0 s"),
        (True, True, True, 7, 71, "at most 7.0 s"),
    ],
)
def test_when_a_role_counts_as_hung(trusted, answers, steady, earlier_s, second, cause):
    watch = Watch(RecoverySettings(), is_trusted=trusted)
    if earlier_s:
        watch.began(steady)
        watch.tick(earlier_s)
        watch.ended()
    watch.began(steady)
    at, complaint = complaint_after(watch, answers)
    assert at == second and cause in complaint
