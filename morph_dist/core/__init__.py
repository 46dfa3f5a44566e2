"""Settings, records, protocols and the run directory."""
