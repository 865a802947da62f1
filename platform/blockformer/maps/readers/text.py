"""Tables of text as users save them: any line end, tabs, spaces or commas, comments and headers."""

import codecs
import csv
import io
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from blockformer.errors import InputError
from blockformer.maps.readers.progress import progress_bar

BLOCK_BYTES = 4 << 20
MAX_LINE_BYTES = 64 << 20
MAX_HEADER_LINES = 20
"""Lines of titles and column names, not marked as comments, that may come before the first row."""

_GROUPED = re.compile(r"[1-9]\d{0,2}\.\d{3}")
_VALUE = re.compile(r"[-+]?(\d.*|#.*|inf|nan|n/?a|null|none|\.|)", re.IGNORECASE)
_KINDS = {int: "a whole number", float: "a number"}


@contextmanager
def readable(path: Path) -> Iterator[None]:
    """Turns a failure to read `path` into a message."""
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Check the path.") from None
    except IsADirectoryError:
        raise InputError(f"{path} is a folder. Name a file in it.") from None
    except OSError as error:
        if error.errno is None:  # From unzipping, not from the system.
            raise damaged(path, error) from None
        raise InputError(
            f"{path} cannot be read: {error.strerror}. Check its path and permissions."
        ) from None


def damaged(path: object, cause: object) -> InputError:
    return InputError(f"{path} is cut off or damaged ({cause}). Copy or make it again.")


@contextmanager
def unzipped(path: Path) -> Iterator[tuple[Any, Any]]:
    """The file's content, and the file itself, whose position tells the progress."""
    with readable(path), path.open("rb") as raw:
        if not raw.peek(2).startswith(b"\x1f\x8b"):
            yield raw, raw
            return
        import pyarrow  # It unzips faster than the gzip module.

        yield io.BufferedReader(pyarrow.CompressedInputStream(raw, "gzip")), raw


def blocks(path: Path, *, size: int = BLOCK_BYTES, progress: bool = False) -> Iterator[bytearray]:
    """The file's content in blocks of whole lines."""
    with unzipped(path) as (file, raw), progress_bar(path.name, path.stat().st_size, progress) as show:
        if file.peek(3).startswith(codecs.BOM_UTF8):
            file.read(3)
        if b"\0" in file.peek(1):
            raise InputError(f"{path} is not UTF-8 text (UTF-16, or binary?). Save it as plain UTF-8 text.")
        if file is raw:
            size = min(size, path.stat().st_size or size)
        while file.peek(1):
            block = bytearray(size)  # Unlike bytes, it takes the end of its last line without a copy.
            count = file.readinto(block)
            rest = file.readline(MAX_LINE_BYTES)
            if len(rest) == MAX_LINE_BYTES:
                raise InputError(f"{path} has a line of over 64 MB. Save it with one row on each line.")
            block[count:] = rest
            yield block
            show(raw.tell() if progress else 0)


def lines(path: Path) -> Iterator[str]:
    for block in blocks(path, size=1 << 14):
        yield from map(decode, block.splitlines())


def decode(line: bytes | bytearray) -> str:
    return line.decode(errors="replace")


def is_blank(line: str) -> bool:
    """An empty line, an empty spreadsheet row or a comment. A `#` later in a line is part of a name."""
    return line.lstrip(' \t,;"\ufeff')[:1] in ("", "#")


def splits(line: str) -> Iterator[list[str]]:
    """The ways to cut a line into fields, the likeliest first."""
    for separator in ["\t"] if "\t" in line.strip() else [None, ";", ","]:
        quoted = separator in (";", ",") and '"' in line and len(line) < csv.field_size_limit()
        parts = next(csv.reader([line], delimiter=str(separator))) if quoted else line.split(separator)
        fields = [unquoted(field) for field in parts]
        yield [field for field in fields if field] if separator == "\t" else fields


def unquoted(field: str) -> str:
    return field.strip().strip('"')


def number(field: str, kind: type) -> Any:
    """The field as an int or float, or None. R's `1e+05` is whole; `1.000` may be a thousand, so is not."""
    try:
        value = float(field)
    except ValueError:
        return None
    if kind is float:
        return value
    whole = math.isfinite(value) and value.is_integer() and abs(value) < 2**53
    return int(value) if whole and not _GROUPED.fullmatch(field) else None


@dataclass
class Parser:
    """Turns the lines of one file, given in order, into rows. `columns` maps a name to its place and type."""

    path: Path
    columns: dict[str, tuple[int, type]]
    started: bool = False
    headers: int = 0

    def fields(self, line: str) -> list[str] | None:
        """The line cut so that every column is there and has its type, if it can be."""
        return next((fields for fields in splits(line) if self._values(fields)), None)

    def row(self, line: str, line_number: int) -> list[Any] | None:
        """The values of a line, or None for a comment, a blank or a header."""
        if is_blank(line):
            return None
        for fields in splits(line):
            if values := self._values(fields):
                self.started = True
                return values
        if not self.started and self.headers < MAX_HEADER_LINES and self._is_header(line):
            self.headers += 1
            return None
        raise InputError(f"{self.path}, line {line_number:,}: {self._fault(line)} {self.remedy}")

    @property
    def remedy(self) -> str:
        columns = ", ".join(f"{name} (column {at + 1})" for name, (at, _) in self.columns.items())
        return f"Each row needs {columns}, separated by tabs, with numbers written as 1234567."

    def finish(self) -> None:
        if not self.started:
            raise InputError(f"{self.path} is empty or has no rows of data. {self.remedy}")

    def _values(self, fields: list[str]) -> list[Any] | None:
        try:
            values = [
                fields[at] if kind is str else number(fields[at], kind) for at, kind in self.columns.values()
            ]
        except IndexError:
            return None
        return None if None in values else values

    def _is_header(self, line: str) -> bool:
        """A title or column names have words where numbers belong. Anything else is a faulty row."""
        fields = max(splits(line), key=len)
        places = [at for at, kind in self.columns.values() if kind is not str and at < len(fields)]
        return sum(map(str.isdigit, fields)) < 2 and not any(
            fields[at] and _VALUE.fullmatch(fields[at]) for at in places
        )

    def _fault(self, line: str) -> str:
        needed = max(at for at, _ in self.columns.values()) + 1
        fields = next((fields for fields in splits(line) if len(fields) >= needed), None)
        if fields is None:
            return f"{line[:80]!r} has too few columns. Is the file cut off, or of another kind?"
        name, field, kind = next(
            (name, fields[at], kind)
            for name, (at, kind) in self.columns.items()
            if kind is not str and number(fields[at], kind) is None
        )
        return f"the {name} is {field[:40]!r}, which is not {_KINDS[kind]}."


def rows(path: Path, **columns: type) -> Iterator[list[Any]]:
    """The leading columns of each row of a small file."""
    parser = Parser(path, {name: (at, kind) for at, (name, kind) in enumerate(columns.items())})
    for line_number, line in enumerate(lines(path), 1):
        if row := parser.row(line, line_number):
            yield row
    parser.finish()
