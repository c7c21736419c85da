"""Making checks, so that nothing which goes wrong in one can stop the next."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

from incremental_assets.cli.doctor.checks import Check, Finding, Outcome, unchecked
from incremental_assets.cli.doctor.interrupts import Overdue, deadline, interruptible
from incremental_assets.core.errors import IncrementalError, LockError, TransientError
from incremental_assets.state.session import Session

LONGEST_CHECK = 120.0  # seconds
_LONGEST_CLOSE = 10.0


@dataclass(frozen=True)
class Examination:
    """Makes checks of one `subject`, and gives each outcome to `show`."""

    show: Callable[[Outcome], None]
    subject: str = ""
    arguments: tuple[object, ...] = ()
    writes: bool = False  # so that a check is allowed to finish before Ctrl-C takes effect

    def of(self, subject: str, *arguments: object, writes: bool = False) -> Self:
        """The examination of another subject, whose checks are called with `arguments`."""
        return replace(self, subject=subject, arguments=arguments, writes=writes)

    def make(self, check: Check, after: Sequence[Outcome | None] = ()) -> Outcome | None:
        """Make a check, unless it builds on one that did not hold. None if it does not apply."""
        if lacking := next((outcome for outcome in after if outcome and not outcome.finding.holds), None):
            needed = f"`{lacking.check}`" + f" of {lacking.subject}" * (lacking.subject != self.subject)
            finding: Finding | None = unchecked(f"it needs {needed}.", "See to that first.")
        else:
            finding = self._find(check)
        if finding is None:
            return None
        self.show(outcome := Outcome(self.subject, check.name, finding))
        return outcome

    def _find(self, check: Check) -> Finding | None:
        try:
            with interruptible(postpone=self.writes), deadline(LONGEST_CHECK):
                return check.examine(*self.arguments)
        except LockError as error:  # a run holds the whole warehouse, as one on DuckDB does
            return unchecked(str(error).partition(" Run again")[0], "Try again when that is done.")
        except (Overdue, TransientError) as error:
            self._disconnect()
            remedy = "Check the address, the network, the server's load and its limit on sessions, and try again."
            return check.on_error(str(error), remedy)
        except (IncrementalError, OSError) as error:
            return check.on_error(str(error), check.remedy)
        except Exception as error:  # such as a driver's, on a server that answers as none that we know
            self._disconnect()
            remedy = "We did not expect this error. Please send us this output in a bug report."
            return check.on_error(f"{type(error).__name__}: {error}", remedy)

    def _disconnect(self) -> None:
        """A connection may be lost, or in the middle of a statement. The next check gets a new one."""
        for argument in self.arguments:
            if isinstance(argument, Session):
                with suppress(Exception), deadline(_LONGEST_CLOSE):
                    argument.close()
