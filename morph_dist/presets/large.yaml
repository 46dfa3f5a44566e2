# For a GPU, about 16 cores and 32 GB of memory. Its sizes have not been tuned on one.
actors: 12
actor:
  worlds: 128
network:
  width: 512
  core_size: 32
replay:
  megabytes: 16000
  warmup_steps: 50000
learner:
  batch_size: 2048
  model_batch_size: 512
  model_every: 8
  target_every: 4
  goal_rows: 128
  threads: 2
checkpoint_minutes: 5
