# For tasks whose steps are dear: the most return for each step, at the cost of time.
actor:
  worlds: 16
  chunk_steps: 8
replay:
  samples_per_insert: 128
  most_samples_per_insert: 128
  warmup_steps: 2000
learner:
  return_steps: 2
  pessimism: 0
  cooling_updates: 6000
  candidate_rate: 0.002
reviewer:
  share: 0.5
