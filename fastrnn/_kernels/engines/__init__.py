"""Engines: a network's weights and state, its forward pass, and one way to differentiate it."""
