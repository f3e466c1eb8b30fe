"""What stands between a user's rows and a rule: units, wild values and late targets."""
