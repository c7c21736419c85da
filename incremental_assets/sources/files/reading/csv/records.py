"""The quote check: cuts delimited text into records, and says which of them Arrow must not be given as they are.

Arrow takes all that follows an unclosed quote for one field, and so would swallow rows without a word. Here a line
whose quotes do not close is a record by itself, with no fields, and the next line starts the next record.

Arrow also keeps the blanks around quotes, and applies an escape outside quotes. So only a record that is quoted as
RFC 4180 says is *standard*. The fields of any other come from the expressions that cut it.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import NamedTuple, Self

from incremental_assets.core import arrays
from incremental_assets.declaration.files import NO_QUOTE, Files
from incremental_assets.sources.files.reading.encodings import Block, TextFile
from incremental_assets.sources.files.reading.limits import MAX_COLUMNS, MAX_RECORD, record_too_long
from incremental_assets.sources.files.reading.spans import Span, count_line_ends, split_lines

BLANKS = " \t\x1a"  # the last is DOS's end-of-file mark
_MAX_FIELDS = 20_000  # a spreadsheet may pad its rows to 16,384
_LINE_END = r"(?:\r\n|\r|\n|\Z)"


class CsvDialect(NamedTuple):
    """How fields are parted, and how one can hold a delimiter or a line break. "" stands for no such character."""

    delimiter: str
    quote: str
    escape: str

    @classmethod
    def of(cls, delimiter: str, settings: Files) -> Self:
        """Return the dialect that has a delimiter and the declared `quote` and `escape`."""
        quote = settings.quote or '"'
        if quote == NO_QUOTE:
            quote = ""
        escape = settings.escape or ""
        if escape in (quote, '"'):  # which declares that there is none
            escape = ""
        return cls(delimiter, quote, escape)

    @property
    def quotes_as_rfc_4180(self) -> bool:
        return self.quote == '"' and not self.escape

    @property
    def filler(self) -> str:
        """The characters of an empty row, which is no record."""
        return f"{BLANKS}{self.delimiter}\r\n"


class CsvRecord(NamedTuple):
    line: int
    text: str
    fields: list[str | None]
    """None stands for a bare empty field. There are no fields if the quotes are broken."""


@dataclass
class RecordBlock:
    """The records, and the empty rows, in a block of text."""

    grammar: "_Grammar"
    line: int  # in which the first starts
    text: str
    cut_texts: list[str] | None = None  # its records, unless each line is one
    nonstandard: Sequence[int] = ()  # indexes into `texts`
    spans_lines: bool = False  # some record has several lines

    @property
    def is_plain(self) -> bool:
        """Whether each line is one standard record, or an empty row."""
        return self.cut_texts is None

    @cached_property
    def texts(self) -> list[str]:
        """The records, with their line ends."""
        return split_lines(self.text) if self.cut_texts is None else self.cut_texts

    def record(self, index: int) -> CsvRecord:
        """Return one record, with its line and its fields."""
        text = self.texts[index]
        line = self._lines[index] if self.spans_lines else self.line + index
        return CsvRecord(line, text, self.grammar.fields(text))

    def records(self) -> Iterator[CsvRecord]:
        """Yield the records. Empty rows and rows of bare separators are left out."""
        for index, text in enumerate(self.texts):
            if text.strip(self.grammar.dialect.filler):
                yield self.record(index)

    @cached_property
    def _lines(self) -> list[int]:
        return list(accumulate(map(count_line_ends, self.texts), initial=self.line))


def record_blocks(file: TextFile, dialect: CsvDialect, span: Span, *, width: int) -> Iterator[RecordBlock]:
    """Yield a span of a file in blocks of whole records. `width` is the number of columns."""
    grammar = _grammar(dialect, width)
    unfinished = Block(span.first, "")
    for block in file.line_blocks(span):
        if unfinished.text:
            block = Block(unfinished.line, unfinished.text + block.text)
        found, unfinished = grammar.cut(block, more_follows=True)
        if len(found.text) > MAX_RECORD and len(found.texts[0]) > MAX_RECORD:
            raise record_too_long(found.line, grammar.remedy)
        yield found
        if len(unfinished.text) > MAX_RECORD:
            following = Span(unfinished.line + count_line_ends(unfinished.text), span.stop)
            if grammar.closes_in(file.line_blocks(following)):
                raise record_too_long(unfinished.line, grammar.remedy)
            found, unfinished = grammar.cut(unfinished, more_follows=False)
            yield found
    if unfinished.text:
        found, _ = grammar.cut(unfinished, more_follows=False)
        yield found


def records(file: TextFile, dialect: CsvDialect, span: Span, *, width: int = MAX_COLUMNS) -> Iterator[CsvRecord]:
    """Yield the records in a span of a file, one by one."""
    for block in record_blocks(file, dialect, span, width=width):
        yield from block.records()


def records_in(text: str, dialect: CsvDialect, *, width: int) -> Iterator[CsvRecord]:
    """Yield the records in a text."""
    found, _ = _grammar(dialect, width).cut(Block(1, text), more_follows=False)
    return found.records()


@lru_cache(maxsize=64)
def _grammar(dialect: CsvDialect, width: int) -> "_Grammar":
    if dialect.quote:
        return _QuotedGrammar(dialect, width)
    return _EscapedGrammar(dialect)


class _Grammar:
    """A dialect as regular expressions, which a subclass supplies. They are compiled only for a file with quotes."""

    remedy: str  # for a record that is too long
    _field: str  # one field: its text is in the group `marked` if it must be unescaped, and else in `bare`
    _record: str  # a whole record
    _unfinished: str  # the start of a record that goes on past the end of the text

    def __init__(self, dialect: CsvDialect) -> None:
        self.dialect = dialect
        self._marks = f'"{dialect.quote}{dialect.escape}'

    def cut(self, block: Block, *, more_follows: bool) -> tuple[RecordBlock, Block]:
        """Return a block's records, and the start of a last one that may be finished by what follows."""
        if self._is_one_standard_record_per_line(block.text):
            return RecordBlock(self, block.line, block.text), Block(block.line, "")

        unfinished = self._unfinished if more_follows else "(?!)"
        pattern = rf"(?s)(?!\Z)(?:({self._standard()})|({unfinished})|({self._record}|[^\r\n]*+{_LINE_END}))"
        matches = re.findall(pattern, block.text)
        _, rest, _ = matches[-1]
        if rest:
            matches.pop()
        texts = [standard or other for standard, _, other in matches]
        nonstandard = [index for index, (_, _, other) in enumerate(matches) if other]
        line_ends = count_line_ends(block.text) - count_line_ends(rest)
        ended_records = len(texts)
        if texts and not texts[-1].endswith(("\r", "\n")):
            ended_records -= 1
        found = RecordBlock(
            self,
            block.line,
            block.text.removesuffix(rest),
            cut_texts=texts,
            nonstandard=nonstandard,
            spans_lines=line_ends > ended_records,
        )
        return found, Block(block.line + line_ends, rest)

    def _is_one_standard_record_per_line(self, text: str) -> bool:
        """Check a whole block at once, with Arrow's regular expressions, which take a third of the time of Python's."""
        if not any(mark in text for mark in self._marks):
            return True
        if not self.dialect.quotes_as_rfc_4180:
            return False
        stop = rf"\x{{{ord(self.dialect.delimiter):x}}}\r\n"
        field = rf'(?:"(?:[^"\r\n]|"")*"|[^"{stop}]*)'
        return arrays.matches(text, f"^{field}(?:[{stop}]{field})*$")

    def _standard(self) -> str:
        """Return the expression for a record in which quotes enclose whole fields, and there is no escape."""
        plain = rf"[^{re.escape(self._marks)}\r\n]*+"
        if not self.dialect.quotes_as_rfc_4180:
            return plain + _LINE_END
        within_field = rf"[^{re.escape(self.dialect.delimiter)}\r\n]"
        quoted = f'(?<!{within_field})"[^"]*+(?:""[^"]*+)*+"(?!{within_field})'
        return f"{plain}(?:{quoted}{plain})*+{_LINE_END}"

    def fields(self, text: str) -> list[str | None]:
        """Return a record's fields, or none if its quotes are broken."""
        mark = self.dialect.quote or self.dialect.escape
        if not mark or mark not in text:
            return [field or None for field in text.rstrip("\r\n").split(self.dialect.delimiter, _MAX_FIELDS)]
        fields: list[str | None] = []
        position = 0
        while len(fields) <= _MAX_FIELDS:
            found = self._field_and_end.match(text, position)
            if not found:
                return []
            if found["marked"] is None:
                fields.append(found["bare"] or None)
            else:
                fields.append(self._unescaped(found["marked"]))
            if not found["delimiter"]:
                break
            position = found.end()
        return fields

    @cached_property
    def _field_and_end(self) -> re.Pattern[str]:
        return re.compile(f"(?s)(?:{self._field})(?:(?P<delimiter>{re.escape(self.dialect.delimiter)})|{_LINE_END})")

    def _unescaped(self, value: str) -> str:
        raise NotImplementedError

    def closes_in(self, following: Iterable[Block]) -> bool:
        """Return whether the field that runs into some blocks ends properly: if so it is too long, not unclosed."""
        return True


class _QuotedGrammar(_Grammar):
    """RFC 4180, and beyond it blanks around quotes, and quotes inside a bare field. An escape works within quotes."""

    remedy = "Check that its quotes are closed."

    def __init__(self, dialect: CsvDialect, width: int) -> None:
        super().__init__(dialect)
        delimiter, quote, escape = map(re.escape, dialect)
        blanks = f"(?:(?!{delimiter})[ \t])*+"
        opening = blanks + quote
        if dialect.delimiter == "\t" and dialect.quotes_as_rfc_4180:
            # Tab-separated files are often written with no quoting, so `"Best" seller` is plain text there.
            opening = r'(?!"[^"\t\r\n]*+" *+[^"\t\r\n ])' + opening
        closing = quote + blanks
        bare = rf"(?!{opening})[^{delimiter}\r\n]*+"
        inside = f"(?:[^{quote}{escape}]++|{quote}{quote})*+"
        inside_line = rf"(?:[^{quote}{escape}\r\n]++|{quote}{quote})*+"
        if escape:
            inside = f"{inside}(?:{escape}.{inside})*+"
            inside_line = rf"{inside_line}(?:{escape}[^\r\n]{inside_line})*+"

        field = f"(?:{opening}{inside}{closing}|{bare})"
        field_in_line = f"(?:{opening}{inside_line}{closing}|{bare})"
        # A line break counts only in the first fields. Giving up on a row that is far too wide keeps the work linear.
        first_fields = f"(?:{field}{delimiter}){{0,{width + 8}}}+"
        self._field = f"{opening}(?P<marked>{inside}){closing}|(?P<bare>{bare})"
        self._record = f"{first_fields}{field}(?:{delimiter}{field_in_line})*+{_LINE_END}"
        self._unfinished = rf"{first_fields}{opening}{inside}\Z"
        self._closed = f"(?s){inside}{closing}({delimiter}|{_LINE_END})?"
        self._escaped = f"{quote}({quote})|{escape}([{quote}{escape}])"

    def _unescaped(self, value: str) -> str:
        _, quote, escape = self.dialect
        if escape and escape in value:
            return re.sub(self._escaped, r"\1\2", value)
        return value.replace(quote + quote, quote)

    def closes_in(self, following: Iterable[Block]) -> bool:
        for block in following:
            closed = re.match(self._closed, block.text)
            if closed:
                return closed[1] is not None
        return False


class _EscapedGrammar(_Grammar):
    """No quotes: the escape makes text of a delimiter, a line break or itself. Before anything else it is text too."""

    remedy = "Check `escape`."

    def __init__(self, dialect: CsvDialect) -> None:
        super().__init__(dialect)
        delimiter = re.escape(dialect.delimiter)
        escape = re.escape(dialect.escape) or "(?!)"
        self._escaped = rf"{escape}(\r\n|{escape}|[{delimiter}\r\n])"
        pair = rf"{escape}(?:\r\n|.)"
        self._field = rf"(?P<marked>(?:{pair}|[^{delimiter}\r\n])++)|(?P<bare>)"
        self._record = rf"(?:{pair}|[^\r\n])*+{_LINE_END}"
        self._unfinished = rf"(?:{pair}|[^\r\n])*+\Z"

    def _unescaped(self, value: str) -> str:
        return re.sub(self._escaped, r"\1", value)
