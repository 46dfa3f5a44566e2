"""Planning and sensitivity control on the world model."""
