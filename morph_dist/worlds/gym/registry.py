"""Gives the built-in tasks their Gymnasium ids. No simulator is imported until one is made."""

import gymnasium

IDS = {
    "morph/Lift-v0": "lift",
    "morph/LiftOracle-v0": "lift-oracle",
    "morph/Fetch-v0": "fetch",
    "morph/Tabletop-v0": "tabletop",
}


def register() -> None:
    for name, task in IDS.items():
        gymnasium.register(
            name,
            entry_point=f"{__package__}.envs:TaskEnv",
            vector_entry_point=f"{__package__}.envs:TaskVectorEnv",
            kwargs={"task": task},
        )
