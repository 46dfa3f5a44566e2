"""Who races, with which settings, and to what goal."""

from typing import NamedTuple


class Course(NamedTuple):
    gymnasium_id: str
    goal: float
    episodes: int
    """In one evaluation: as many as a review of MORPH's has."""
    measure: str = "mean_return"
    has_peers: bool = True


COURSES = {
    "Humanoid-v5": Course("Humanoid-v5", 6000, 12),
    "HalfCheetah-v5": Course("HalfCheetah-v5", 8000, 12),
    "lift-oracle": Course("morph/LiftOracle-v0", 0.9, 100, "success_rate"),
    "lift": Course("morph/Lift-v0", 0.95, 100, "success_rate", has_peers=False),
}


class Entry(NamedTuple):
    library: str
    algorithm: str
    worlds: int = 1
    is_normalised: bool = False
    options: dict | None = None


_BATCHED = dict(gradient_steps=2, learning_starts=5000, n_steps=4, learning_rate=5e-4, tau=0.01)
# As near to MORPH's own settings as the library allows.
_BRISK = dict(
    train_freq=4,
    gradient_steps=8,
    learning_starts=5000,
    n_steps=3,
    learning_rate=1e-3,
    ent_coef="auto_0.1",
    policy_delay=2,
)
_PPO = dict(
    n_steps=128,
    batch_size=512,
    n_epochs=5,
    policy_kwargs=dict(net_arch=[256, 256], log_std_init=-1),
)
_RLLIB = dict(
    n_step=4,
    actor_lr=5e-4,
    critic_lr=5e-4,
    alpha_lr=5e-4,
    tau=0.01,
    training_intensity=32,
    num_steps_sampled_before_learning_starts=5000,
    replay_buffer_config=dict(type="EpisodeReplayBuffer", capacity=1_000_000),
)

PEERS = {
    "sb3-sac": Entry("stable_baselines3", "SAC"),
    "sb3-sac-tuned": Entry("stable_baselines3", "SAC", 16, True, _BATCHED),
    "sb3-ppo": Entry("stable_baselines3", "PPO"),
    "sb3-ppo-tuned": Entry("stable_baselines3", "PPO", 32, True, _PPO),
    "sbx-sac": Entry("sbx", "SAC"),
    "sbx-sac-tuned": Entry("sbx", "SAC", 16, True, _BATCHED),
    "sbx-sac-brisk": Entry(
        "sbx", "SAC", 16, True, _BRISK | dict(tau=0.03, policy_kwargs=dict(layer_norm=True))
    ),
    "sbx-crossq": Entry("sbx", "CrossQ"),
    "sbx-crossq-tuned": Entry(
        "sbx", "CrossQ", 16, True, _BRISK | dict(policy_kwargs=dict(net_arch=[256, 256]))
    ),
    "rllib-sac": Entry("rllib", "SAC"),
    "rllib-sac-tuned": Entry("rllib", "SAC", 16, True, _RLLIB),
}
