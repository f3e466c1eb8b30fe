"""From bytes to rows and back. `source` gives text, `layout` finds the table in it, and
`splitter` or `typed` makes cells. `reader` converts the wanted ones, and `destination` writes."""
