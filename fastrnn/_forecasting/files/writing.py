"""Tables as lines of CSV or of JSON."""

import json

import pyarrow as pa
import pyarrow.compute as pc

_FORMULA = r"^[-+=@\t\r＝＋－＠]"
_NEGATIVE_NUMBER = r"^-[0-9]*\.?[0-9]+([eE][-+]?[0-9]+)?$"
_NEEDS_QUOTES = '[,;\t\n"]'


def as_cells(cells: pa.Array) -> pa.Array:
    """Quoted where CSV needs it, and behind an apostrophe where a spreadsheet would run it."""

    def matches(pattern: str) -> pa.Array:
        return pc.match_substring_regex(cells, pattern)

    if not matches(f"{_FORMULA}|{_NEEDS_QUOTES}").true_count:
        return cells
    is_formula = pc.and_not(matches(_FORMULA), matches(_NEGATIVE_NUMBER))
    inert = pc.if_else(is_formula, pc.binary_join_element_wise("'", cells, ""), cells)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(inert, '"', '""'), '"', "")
    return pc.if_else(matches(_NEEDS_QUOTES), quoted, inert)


def _lines(pieces: list[pa.Array | str], separator: str) -> bytes:
    lines = pc.binary_join_element_wise(*pieces, separator)
    text = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")[0]
    return bytes(text.as_buffer()) + b"\n"


def as_csv(table: pa.Table) -> bytes:
    """A number has the fewest digits that give it back exactly."""
    columns = [column.combine_chunks() for column in table.columns]
    texts = [as_cells(c) if c.type == pa.string() else c.cast(pa.string()) for c in columns]
    return _lines([cells.fill_null("") for cells in texts], ",")


def as_jsonl(table: pa.Table) -> bytes:
    """Arrow has no writer for this format. JSON has no infinity, so that is null."""
    pieces = []
    for j, (name, column) in enumerate(zip(table.column_names, table.columns, strict=True)):
        cells = column.combine_chunks()
        if cells.type != pa.string():
            cells = pc.if_else(pc.is_finite(cells), cells, None).cast(pa.string())
        elif pc.match_substring_regex(cells, r'["\\\x00-\x1f]').true_count:
            cells = pa.array(map(json.dumps, cells.to_pylist()), pa.string())
        else:
            cells = pc.binary_join_element_wise('"', cells, '"', "")
        pieces += [f"{', ' if j else '{'}{json.dumps(name)}: ", cells.fill_null("null")]
    return _lines([*pieces, "}"], "")
