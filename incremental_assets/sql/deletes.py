"""Reading the column of `deleted_when`, which says whether a row is a delete.

Declared `values` name the deletes, so any other value is none. Without them the column is a flag or the time of
deletion, and a value that is neither cannot be told: taking it for "not deleted" would blank a row that is gone.
"""

from collections.abc import Sequence

from incremental_assets.core import dates
from incremental_assets.declaration import DeletedWhen
from incremental_assets.sql.dialect import Dialect
from incremental_assets.sql.expressions import flag, is_any_of

_NOT_DELETED = ("false", "f", "no", "n", "off", "0", "00", "null", "\\n", "none", "nan", "nat", "infinity", "-infinity")
_EPOCH = "[12][0-9]{9}([0-9]{3}){0,3}([.][0-9]+)?"  # in seconds, down to nanoseconds
# The times that stand for "never" where a column cannot be NULL
_NO_YEAR = "(0000|0001|1753|1899|1900|2999|9999)"
_EPOCH_START = "1970[-/.]?01[-/.]?01|0?1[-/.]0?1[-/.]1970"
_NEVER = f"(([0-9]{{1,2}}[-/.][0-9]{{1,2}}[-/.])?{_NO_YEAR}|{_EPOCH_START}).*"


def delete_flag(
    dialect: Dialect,
    text: str,
    deleted_when: DeletedWhen,
    *,
    null_values: Sequence[str] = (),
    formats: Sequence[str] = (),
) -> str:
    """Return SQL that is 1 for a delete, 0 for any other row, and NULL where the value does not say which.

    `text` is the trimmed value. `null_values` and `formats` are further spellings of NULL and of a time.
    """
    is_listed = is_any_of(dialect, text, deleted_when.values)
    if deleted_when.lists_deletes:
        return flag(is_listed)
    forms = [*dates.UNAMBIGUOUS, *(dates.compile_format(name) for name in formats if name not in dates.SERIALS)]
    patterns = [dates.AMBIGUOUS, *(form.pattern for form in forms)]
    is_time = " OR ".join(dialect.matches(f"UPPER({text})", pattern) for pattern in patterns)
    return (
        f"CASE WHEN NULLIF({text}, '') IS NULL THEN 0 WHEN {is_listed} THEN 1 "
        f"WHEN {is_any_of(dialect, text, [*_NOT_DELETED, *null_values])} THEN 0 "
        f"WHEN {dialect.matches(text, _EPOCH)} THEN 1 "
        f"WHEN {is_time} THEN 1 - {flag(dialect.matches(text, _NEVER))} END"
    )
