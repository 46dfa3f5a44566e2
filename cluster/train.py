"""`morph train` on a cluster's head: ray submit cluster/morph.yaml cluster/train.py -- lift"""

import os
import sys
from pathlib import Path

from morph_dist.cli.main import main

if __name__ == "__main__":
    # Ray starts the script in the home folder. Presets and runs/ count from the mounted checkout.
    os.chdir(Path.home() / "morph")
    main(["train", *sys.argv[1:], "--address", "auto"])
