"""`morph bench identity`: recognition on `tabletop`."""
