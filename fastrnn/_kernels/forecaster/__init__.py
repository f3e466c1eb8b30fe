"""The compiled parts of `Forecaster`. docs/forecaster.md describes how they fit together."""
