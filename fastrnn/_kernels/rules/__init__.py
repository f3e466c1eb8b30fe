"""Learning rules: each is its state and one `update` kernel, on top of an engine."""
