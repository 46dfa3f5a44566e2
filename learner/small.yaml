# Small networks, for trying a task out. The tests use it.
network:
  width: 32
  core_size: 4
learner:
  batch_size: 32
  model_batch_size: 8
  learning_rate: 3e-3
  candidate_rate: 0.1
  precision: float32
  model_every: 8
  target_every: 4
