"""Everything that is compiled. The compile cache is keyed by the contents of this folder."""
