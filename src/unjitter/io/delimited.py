"""Reading CSV and its kin, every cell as text."""

import codecs
import csv
import io
import re
from collections.abc import Sequence
from itertools import islice
from math import inf
from typing import NamedTuple

import charset_normalizer
import polars as pl

from unjitter.data import limits
from unjitter.io.table import TOP_ROWS, Spelling, Table, find_header, likely_header, lines_above_note, no_column
from unjitter.numerics.errors import InputError

# The first that is valid is right: tables hold too little prose to be judged by how they read.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SEPARATORS = ",;\t|"
# With one column, a comma can only be part of a number.
_NO_SEPARATOR = "\x1f"
_BLANK_LINE = re.compile(rb"\n(?: *\r?\n)+")


class _Header(NamedTuple):
    names: list[str]
    separator: str
    lines_above: int
    start: int


def read_delimited(data: bytes, wanted: Sequence[str]) -> Table:
    """The header is the first row that holds the `wanted` names, and the separator is the one that sets them apart."""
    csv.field_size_limit(2**31 - 1)
    data, marked = as_utf8(data)
    header = _header(data, wanted)
    frame, in_lines = _parse(_body(data, header.start), header)
    spelling = Spelling(None if header.separator == _NO_SEPARATOR else header.separator, byte_order_mark=marked)
    first_line = header.lines_above + 2 if in_lines else None
    notes = lines_above_note(header.lines_above)
    return Table([name or "" for name in frame.row(0)], frame.slice(1), spelling, first_line, notes)


def as_utf8(data: bytes) -> tuple[bytes, bool]:
    """Also says whether Excel would need a byte order mark to read the result as it read the original."""
    valid = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=inf, preemptive_behaviour=False)
    decoded = min(valid, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    if decoded is None:
        raise InputError("the file is not text in UTF-8, UTF-16 or Windows-1252, nor Parquet or xlsx")
    if decoded.encoding == "cp1252":
        _refuse_damaged_utf8(data)
    if decoded.encoding == "utf_8" and not decoded.bom:
        return data, False
    return str(decoded).encode(), not str(decoded).isascii()


def _refuse_damaged_utf8(data: bytes) -> None:
    """Any bytes pass for Windows-1252, so one bad byte would garble every accent in the file."""
    text = data.decode(errors="replace")
    bad = text.count("\N{REPLACEMENT CHARACTER}")
    plain, western = (len(text.encode(encoding, "ignore")) for encoding in ("ascii", "cp1252"))
    # Windows-1252 text makes a valid pair of bytes by chance only seldom, and then no Western letter.
    if western > plain or len(text) - plain > 2 * bad:
        line = len(text[: text.find("\N{REPLACEMENT CHARACTER}") + 1].splitlines())
        raise InputError(f"the file is UTF-8, but line {line} has a byte that is not: mend it, or save the file again")


def _body(data: bytes, start: int) -> bytes:
    """From the header to the last line that is not blank. A file with nothing to cut is not copied."""
    ending = data[-limits.HEADER_BYTES :]
    blank = ending[len(ending.rstrip(b"\r\n")) :]
    return data[start : len(data) - len(blank) + blank.find(b"\n") + 1]


def _header(data: bytes, wanted: Sequence[str]) -> _Header:
    top = io.StringIO(data[: limits.HEADER_BYTES].decode(errors="ignore"), newline="")
    lines = list(islice(top, TOP_ROWS))
    if cut_short := len(data) > limits.HEADER_BYTES and not top.read(1):
        lines.pop()
    found, seen = [], []
    for separator in _SEPARATORS:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        rows, ends = zip(*[([], 0)], *((row, reader.line_num) for row in reader), strict=True)
        seen.append(likely_header(rows))
        if (at := find_header(rows, wanted)) is not None:
            used = separator if len(rows[at]) > 1 else _NO_SEPARATOR
            found.append(_Header(rows[at], used, ends[at - 1], len("".join(lines[: ends[at - 1]]).encode())))
    if not found:
        if cut_short and len(lines) < 2:
            raise InputError(f"the header does not end within {limits.HEADER_BYTES:,} bytes, which is the limit")
        raise no_column(wanted[0], likely_header(seen))
    return max(found, key=lambda header: len(header.names))


def _parse(text: bytes, header: _Header) -> tuple[pl.DataFrame, bool]:
    """The header and the rows, and whether each was one line."""

    def parse(text: bytes) -> pl.DataFrame:
        # Polars takes text that starts like `x^2` for a zlib stream, unless something stands before it.
        text = codecs.BOM_UTF8 + text if text.startswith(b"x") else text
        return pl.read_csv(text, has_header=False, infer_schema=False, separator=header.separator)

    first = text[: limits.HEADER_BYTES].partition(b"\n")[0]
    lone_returns = b"\r" in first[:-1]
    ending = b"\r" if lone_returns else b"\n"
    lines = max(text.count(b"\n"), lone_returns and text.count(b"\r")) + (not text.endswith((ending, b"\n")))
    limits.refuse_past(limits.ROWS, lines - 1, "rows")
    regular = not lone_returns and _is_quoted_properly(text, header.separator)
    try:
        frame = parse(text) if regular else pl.DataFrame()
        regular = frame.width == len(header.names)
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


def _is_quoted_properly(text: bytes, separator: str) -> bool:
    """By RFC 4180. Polars does not check, and would drop the marks from `"Big" and "small"`."""
    if b'"' not in text:
        return True
    between = rf"\x{ord(separator):02x}"
    cell = rf'(?:"(?:[^"]|"")*"|[^"\n{between}]*)'
    return bool(pl.Series([text]).cast(pl.String).str.contains(rf"\A{cell}(?:(?:{between}|\r?\n){cell})*\z")[0])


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
        fix = "a cell that starts with one must end with one, and double any between"
        raise InputError(f"line {line} has a quotation mark out of place: {fix} ({error})") from None
    return out.getvalue().encode()
