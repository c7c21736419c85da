"""Reading JSON lists in SQL, with every digit of their numbers. Each warehouse has a subclass.

Most parsers turn a number into a double, or respell it. So before a list is parsed, each of its numbers is made a
string that starts with NUMBER_MARK. The values that come out are marked text, until `unmarked` takes the marks off.

In the SQL, `p` is a row that has a list, and `e` one of its elements.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

from incremental_assets.core.types import LARGE_TEXT, Type
from incremental_assets.sql.dialect import Dialect, Field

NUMBER_MARK = "audit__number:"
# All up to the next number that is outside a string, and then that number
_UP_TO_NUMBER = r'(("([^"\\]|\\.)*"|[^"0-9-])*)([0-9-][0-9A-Za-z.+-]*)'


class Elements(NamedTuple):
    """SQL for the elements of each row's list. A row that has none stays, once, with NULL in all three values."""

    relation: str  # a FROM clause, in which `p` has the rows' own columns
    position: str  # from 1
    text: str  # marked. A string is without its quotes, and JSON's null is NULL.
    json_object: str  # the element as `member` takes it, or NULL if it is no object


class JsonLists(ABC):
    """One engine's SQL for JSON lists. No text makes any of it fail."""

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect

    def json_text(self, field: Field) -> str:
        """Return a column as text, which is JSON if the column is of a type for JSON or for arrays."""
        return self.dialect.to_text(field.sql, field.type)

    @abstractmethod
    def parsed(self, column: str) -> str:
        """Return a column of text as `elements` takes it, or NULL unless it is a well-formed list."""

    @abstractmethod
    def elements(self, rows: str, column: str) -> Elements:
        """Return the elements of a `parsed` column of a relation."""

    @abstractmethod
    def member(self, json_object: str, name: str) -> str:
        """Return the marked text of an object's field. The object is text, so that `replace_all` can work on it."""

    @abstractmethod
    def replace_all(self, text: str, pattern: str, replacement: str) -> str:
        """Return a text with each match of a pattern replaced, in any case."""

    def marked(self, text: str) -> str:
        """Return the text of a list with its numbers marked."""
        dialect = self.dialect
        # One more number at the end lets every match begin where the last one ended, and so never inside a string.
        extended = f"{dialect.cast(text, LARGE_TEXT)} || {dialect.cast(dialect.string(' 0'), LARGE_TEXT)}"
        marked = self.replace_all(extended, _UP_TO_NUMBER, rf'\1"{NUMBER_MARK}\4"')
        last_number = f' "{NUMBER_MARK}0'
        return f"RTRIM({marked}, {dialect.string(last_number)})"

    def unmarked(self, marked: str, text_type: Type) -> str:
        """Return marked text as it was written, in a type of text that holds it."""
        text = self.replace_all(marked, f'^{NUMBER_MARK}|"{NUMBER_MARK}([^"]*)"', r"\1")
        return self.dialect.convert(text, LARGE_TEXT, text_type)

    def starts_with(self, text: str, pattern: str) -> str:
        """Return the condition that a text begins with a match of a pattern."""
        return f"REGEXP_INSTR({text}, {self.dialect.string('^' + pattern)}) = 1"
