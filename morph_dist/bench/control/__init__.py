"""The planner and sensitivity control, measured on a trained `lift` run."""
