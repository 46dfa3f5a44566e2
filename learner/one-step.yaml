# The textbook critic target: one real step, and the minimum of the twins.
learner:
  return_steps: 1
  pessimism: 1
