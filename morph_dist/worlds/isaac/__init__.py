"""Isaac Lab's tasks, each simulation in a process of its own."""
