"""Recurrent cells. Each is one file, and every engine works with all of them."""
