"""`python -m morph_dist` is the `morph` command."""

from morph_dist.cli.main import main

main()
