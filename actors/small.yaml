# A few worlds and short reviews, for trying a task out. The tests use it.
actor:
  worlds: 4
  chunk_steps: 16
reviewer:
  episodes: 2
