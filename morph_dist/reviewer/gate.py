"""Whether a candidate encoder is promoted: a pure function of the evidence."""

from morph_dist.core.reviews import Change, Trial, Verdict

LEAST_IDENTITIES = 24
MOST_MEAN_RESIDUAL = 0.05
MOST_TAIL_RESIDUAL = 0.25
"""Keys have unit length, and unrelated ones are about 1.4 apart."""
MOST_DISTORTION = 0.05
SLACK = 0.01
"""What a share of views may lose, apart from migrated retrieval, which may lose nothing."""
SURPRISE_SLACK = 0.02
"""As a share of the surprise's size."""
LEAST_REMEDY = 0.002
REMEDY_ERRORS = 2.5
_ROUNDING = 1e-6


def judge_encoder(trial: Trial, control: Verdict | None = None) -> Verdict:
    """`control` is how the policy did on the candidate's features, where they depend on it."""
    faults = _faults(trial)
    if control and not control.passed:
        faults["control"] = f"control does worse, with {control.reason}"
    if faults:
        return Verdict(False, "; ".join(faults.values()), tuple(faults))
    return Verdict(True, f"{trial.failure} {_shares(trial.remedy)}, and nothing old is lost")


def _faults(trial: Trial) -> dict[str, str]:
    """Each test is written so that NaN fails it."""
    if not trial.is_finite:
        return {"finite": "its weights are not finite"}
    if min(trial.old_identities, trial.recent_identities) < LEAST_IDENTITIES:
        counts = f"{trial.old_identities} old and {trial.recent_identities} recent identities"
        return {"evidence": f"too little evidence: {counts} are held out, of {LEAST_IDENTITIES}"}
    remedy = trial.remedy
    tests = [
        ("identities", trial.migrated.gain >= -_ROUNDING, "old retrieval", trial.migrated),
        ("identities", trial.re_encoded.gain >= -SLACK, "re-encoded retrieval", trial.re_encoded),
        ("migration", trial.mean_residual <= MOST_MEAN_RESIDUAL, "residual", trial.mean_residual),
        (
            "migration",
            trial.tail_residual <= MOST_TAIL_RESIDUAL,
            "tail residual",
            trial.tail_residual,
        ),
        ("migration", trial.distortion <= MOST_DISTORTION, "distortion", trial.distortion),
        ("dynamics", trial.operators.gain >= -SLACK, "operators' prediction", trial.operators),
        ("dynamics", _is_no_more(trial.decoder), "decoder's surprise", trial.decoder.after),
        ("dynamics", _is_no_more(trial.residual_head), "full surprise", trial.residual_head.after),
        ("resonance", trial.resonance.gain >= -SLACK, "old resonance", trial.resonance),
        (
            "remedy",
            remedy.gain >= LEAST_REMEDY and remedy.gain >= REMEDY_ERRORS * remedy.error,
            f"no clear gain: {trial.failure}",
            remedy,
        ),
    ]
    faults: dict[str, str] = {}
    for check, holds, name, figure in tests:
        if not holds:
            text = _shares(figure) if isinstance(figure, Change) else f"is {figure:.3f}"
            faults.setdefault(check, f"{name} {text}")
    return faults


def _is_no_more(surprise: Change) -> bool:
    return surprise.gain <= SURPRISE_SLACK * abs(surprise.before)


def _shares(change: Change) -> str:
    return f"goes from {change.before:.1%} to {change.after:.1%}"
