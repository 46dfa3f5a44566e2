"""Makes a `lift` run's latest release the one that `morph demo` plays.

python benchmarks/ship.py RUN
"""

import sys

from morph_dist.core import files
from morph_dist.core.run import Run, Status
from morph_dist.verbs.demo import SHIPPED

source, shipped = Run(sys.argv[1]), Run(SHIPPED)
manifest, release = source.manifest(), source.releases.load(None)
if manifest.task != "lift":
    sys.exit(f"{source.folder} is a run of {manifest.task}, not of lift.")
files.discard(SHIPPED)
shipped.write_manifest(manifest)
# Its identities stay behind. `lift` finds its ball by the cue.
record = release.record | {"identities": 0, "journal_position": 0}
shipped.releases.add(release.weights, release.encoder, record)
counters = {name: record[name] for name in ("env_steps", "updates", "trained_s")}
shipped.write_status(Status(state="finished", **counters))
