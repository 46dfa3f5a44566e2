# About six million steps of lift. Two checkpoints are kept, so allow three times this on disk.
replay:
  megabytes: 8000
