"""From bytes to rows and back. `source` gives text, `layout` finds the table in it, and `table`
or `typed` splits that into cells. `reader` converts the wanted ones, and `destination` writes."""
