"""Networks and learners: each checks its settings and assembles compiled parts."""
