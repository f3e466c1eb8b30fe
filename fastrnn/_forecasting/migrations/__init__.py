"""Brings Forecasters, tables and the command line's states of earlier formats up to date."""
