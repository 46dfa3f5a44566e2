# Little memory and an early start, for trying a task out. The tests use it.
replay:
  megabytes: 8
  warmup_steps: 100
  samples_per_insert: 4
  most_samples_per_insert: 4
