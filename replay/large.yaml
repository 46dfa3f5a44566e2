# About six million steps of lift. Checkpoints take a little more than this on disk.
replay:
  megabytes: 8000
