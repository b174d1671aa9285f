"""Reading CSV and its kin, every cell as text."""

import csv
import io
import re
from itertools import islice
from math import inf
from typing import NamedTuple

import charset_normalizer
import polars as pl

from unjitter.adapters import limits
from unjitter.adapters.table import TOP_ROWS, Spelling, Table, find_header, likely_header, no_column
from unjitter.core.errors import InputError

# The first that is valid is right: tables hold too little prose to be judged by how they read.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SEPARATORS = ",;\t|"
# With one column, a comma can only be part of a number.
_NO_SEPARATOR = "\x1f"
_BLANK_LINE = re.compile(rb"\n(?: *\r?\n)+")
_TOP_BYTES = 1 << 20


class _Header(NamedTuple):
    names: list[str]
    separator: str
    lines_above: int
    start: int


def read_delimited(data: bytes, wanted: str) -> Table:
    """The header is the first row that holds the `wanted` name, and the separator is the one that sets it apart."""
    csv.field_size_limit(2**31 - 1)
    data, marked = _as_utf8(data)
    header = _header(data[:_TOP_BYTES].decode(errors="ignore"), wanted)
    frame, in_lines = _parse(_body(data, header.start), header)
    spelling = Spelling(None if header.separator == _NO_SEPARATOR else header.separator, byte_order_mark=marked)
    first_line = header.lines_above + 2 if in_lines else None
    return Table([name or "" for name in frame.row(0)], frame.slice(1), spelling, first_line, header.lines_above)


def _as_utf8(data: bytes) -> tuple[bytes, bool]:
    """Also says whether Excel would need a byte order mark to read the result as it read the original."""
    valid = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=inf, preemptive_behaviour=False)
    decoded = min(valid, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    if decoded is None:
        raise InputError("the file is not text in UTF-8, UTF-16 or Windows-1252, nor Parquet or xlsx")
    if decoded.encoding == "utf_8" and not decoded.bom:
        return data, False
    return str(decoded).encode(), not str(decoded).isascii()


def _body(data: bytes, start: int) -> bytes:
    """From the header to the last line that is not blank. A file with nothing to cut is not copied."""
    ending = data[-_TOP_BYTES:]
    blank = ending[len(ending.rstrip(b"\r\n")) :]
    return data[start : len(data) - len(blank) + blank.find(b"\n") + 1]


def _header(top: str, wanted: str) -> _Header:
    lines = list(islice(io.StringIO(top, newline=""), TOP_ROWS))
    found, seen = [], []
    for separator in _SEPARATORS:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        rows, ends = zip(*[([], 0)], *((row, reader.line_num) for row in reader), strict=True)
        seen.append(likely_header(rows))
        if (at := find_header(rows, wanted)) is not None:
            used = separator if len(rows[at]) > 1 else _NO_SEPARATOR
            found.append(_Header(rows[at], used, ends[at - 1], len("".join(lines[: ends[at - 1]]).encode())))
    if not found:
        raise no_column(wanted, likely_header(seen))
    return max(found, key=lambda header: len(header.names))


def _parse(text: bytes, header: _Header) -> tuple[pl.DataFrame, bool]:
    """The header and the rows, and whether each was one line."""

    def parse(text: bytes) -> pl.DataFrame:
        return pl.read_csv(text, has_header=False, infer_schema=False, separator=header.separator)

    lines, first = text.count(b"\n") + (not text.endswith(b"\n")), text[:_TOP_BYTES].partition(b"\n")[0]
    limits.refuse_past(limits.ROWS, lines - 1, "rows")
    try:
        frame = parse(text)
        regular = frame.width == len(header.names) and b"\r" not in first[:-1]
    except pl.exceptions.ComputeError:
        regular = False
    # A blank line leaves a null in the last column, and looking for one is quicker than searching the text.
    if regular and frame.width > 1 and frame.to_series(-1).has_nulls() and _BLANK_LINE.search(text):
        if frame.height == lines:  # so none is inside a cell
            return parse(_BLANK_LINE.sub(b"\n", text)), False
        regular = False
    if not regular:
        frame = parse(_regular(text, header, spaced=f"{header.separator} ".encode() in first))
    return frame, frame.height == lines


def _regular(text: bytes, header: _Header, spaced: bool) -> bytes:
    """The same rows in the strict form that Polars needs: no blank lines, stray quotes or trailing separators."""
    width, out = len(header.names), io.StringIO()
    lines = io.TextIOWrapper(io.BytesIO(text), "utf-8", newline="")
    reader = csv.reader(lines, delimiter=header.separator, skipinitialspace=spaced, strict=True)
    writer = csv.writer(out, delimiter=header.separator)
    line = header.lines_above + 1
    try:
        for row in reader:
            if any(row[width:]):
                raise InputError(f"line {line} has {len(row)} cells, but the header has {width}")
            if width == 1 or len(row) > 1 or "".join(row).strip():
                writer.writerow(row[:width])
            line = header.lines_above + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"line {line} has a quotation mark that is not closed properly ({error})") from None
    return out.getvalue().encode()
