"""Bodies, scenes, senses and utility. The only package that imports a simulator."""
