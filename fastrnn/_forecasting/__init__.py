"""`Forecaster` and all that only it needs. It is built on the learners, which never import it."""
