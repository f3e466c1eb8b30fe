"""Small recurrent networks trained online, in microseconds a row."""
