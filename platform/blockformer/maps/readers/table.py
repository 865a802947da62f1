"""Large tables of text, streamed through Arrow. Blocks that Arrow cannot take are read line by line."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import csv

from blockformer.maps.readers import text

_LINE = re.compile(rb"([^\r\n]*)(?:\r\n|\r|\n|\Z)")
_TYPES = {int: pa.int64(), float: pa.float64(), str: pa.dictionary(pa.int32(), pa.binary())}


def tables(path: Path, columns: dict[str, tuple[int, type]], progress: bool) -> Iterator[list[Any]]:
    """The given columns, block by block: arrays of numbers, and text as (distinct values, indices)."""
    parser = text.Parser(path, columns)
    lines_before, first_row = 0, ""
    for block in text.blocks(path, progress=progress):
        if not first_row:
            for match in _LINE.finditer(block):
                if parser.row(text.decode(match[1]), lines_before + 1):
                    first_row = text.decode(match[1])
                    block = block[match.start() :] if match.start() else block
                    break
                lines_before += bool(match[0])
            else:
                continue
        # A regular block has a row on each line, but for blank ones at its end, so lines need no counting.
        end = len(block) - len(block[-1000:]) + len(block[-1000:].rstrip(b"\r\n"))
        table = _parse_regular(block, end, first_row, columns)
        if table is None:
            table = _parse_lines(block, first_row, parser, lines_before)
            lines_before += len(block.splitlines())
        else:
            lines_before += len(table) + max(len(block[end:].splitlines()) - 1, 0)
        if len(table):
            yield [_to_numpy(column) for column in table.columns]
    parser.finish()


def _parse_regular(
    block: bytearray, end: int, first_row: str, columns: dict[str, tuple[int, type]]
) -> pa.Table | None:
    if block.startswith(b"#") or (b"#" in block and b"\n#" in block):
        return None
    separator = next(mark for mark in "\t ;," if mark in first_row or mark == ",")
    types = {str(at): _TYPES[kind] for at, kind in columns.values()}
    names = [str(at) for at in range(first_row.count(separator) + 1)]
    try:
        return csv.read_csv(
            pa.BufferReader(memoryview(block)[:end]),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=len(block) + 1),
            csv.ParseOptions(delimiter=separator, quote_char=False, ignore_empty_lines=False),
            csv.ConvertOptions(column_types=types, include_columns=list(types), null_values=[]),
        )
    except (pa.ArrowInvalid, pa.ArrowKeyError):
        return None


def _parse_lines(block: bytearray, first_row: str, parser: text.Parser, lines_before: int) -> pa.Table:
    lines = [text.decode(line) for line in block.splitlines()]
    rows = [row for at, line in enumerate(lines, lines_before + 1) if (row := parser.row(line, at))]
    last, first = parser.fields(lines[-1]), parser.fields(first_row)
    if last and first and len(last) < len(first) and not block.endswith((b"\n", b"\r")):
        raise text.damaged(parser.path, "its last line ends early")
    return pa.table(
        {
            name: pa.array([row[at] for row in rows], _TYPES[kind])
            for at, (name, (_, kind)) in enumerate(parser.columns.items())
        }
    )


def _to_numpy(column: pa.ChunkedArray) -> Any:
    array = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if isinstance(array, pa.DictionaryArray):
        return [
            text.unquoted(text.decode(name)) for name in array.dictionary.to_pylist()
        ], array.indices.to_numpy()
    return array.to_numpy()
