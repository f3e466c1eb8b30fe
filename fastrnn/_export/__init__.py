"""Turns a model into a header and an object file for C."""
