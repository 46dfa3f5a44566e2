# For a machine with about eight cores. The learner gets the threads to keep up with the actors.
actors: 3
learner:
  threads: 4
