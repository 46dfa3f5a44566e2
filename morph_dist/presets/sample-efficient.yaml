# For tasks whose steps are dear: the most return for each step, at the cost of time.
actor:
  worlds: 4
  chunk_steps: 64
replay:
  samples_per_insert: 128
  most_samples_per_insert: 128
  warmup_steps: 1000
reviewer:
  share: 0.5
