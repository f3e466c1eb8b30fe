"""From bytes to rows: `source` gives text, `layout` finds the table in it, `table` splits that into
cells, and `rows` converts the ones that are wanted with `numbers` and `dates`."""
