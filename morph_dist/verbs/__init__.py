"""The verbs that the command and the Python API share. Each returns what `--json` prints.

They import PyTorch and the simulators only when called, so `--help` and `status` answer at once.
"""
