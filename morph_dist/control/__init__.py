"""The networks, the dispatcher and the agent that joins them."""
