"""Many independent streams, stepped together."""
