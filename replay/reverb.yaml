# Replay in a Reverb server that the run starts. It needs the reverb extra.
# Reverb listens on every interface and has no authentication: use it on a network that you trust.
# Fetching a strip costs the same however long it is.
actor:
  chunk_steps: 48
replay:
  store: reverb
# Reverb writes each checkpoint whole, and training waits for it.
checkpoint_minutes: 10
