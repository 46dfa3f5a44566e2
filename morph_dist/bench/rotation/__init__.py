"""`morph bench rotation`: the O1 experiment, rebuilt."""
