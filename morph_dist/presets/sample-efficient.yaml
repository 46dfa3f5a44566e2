# For tasks whose steps are dear: the most return for each step, at the cost of time.
actor:
  worlds: 16
  chunk_steps: 8
replay:
  samples_per_insert: 256
  warmup_steps: 2000
  recency: 0.1
learner:
  return_steps: 1
  pessimism: 0
  entropy_target: -0.8
  cooling_updates: 12000
  settling_updates: 10000
  candidate_rate: 0.002
reviewer:
  share: 0.5
