"""Making checks, so that nothing which goes wrong in one can stop the next."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

from incremental_assets.cli.doctor.checks import Check, Finding, Outcome, unchecked
from incremental_assets.cli.doctor.interrupts import Overdue, deadline, interruptible
from incremental_assets.core.errors import Held, IncrementalError, SourceLocked, TransientError
from incremental_assets.state.session import Session

LONGEST_CHECK = 120.0  # seconds
_LONGEST_CLOSE = 10.0  # seconds


@dataclass(frozen=True)
class Examination:
    """Makes checks of one `subject`, and gives each outcome to `show`."""

    show: Callable[[Outcome], None]
    subject: str = ""
    arguments: tuple[object, ...] = ()
    writes: bool = False  # so that a check is allowed to finish before Ctrl-C takes effect

    def of(self, subject: str, *arguments: object, writes: bool = False) -> Self:
        """Return the examination of another subject, whose checks are called with `arguments`."""
        return replace(self, subject=subject, arguments=arguments, writes=writes)

    def make(self, check: Check, after: Sequence[Outcome | None] = ()) -> Outcome | None:
        """Make a check, unless it comes `after` one that did not hold. Return None if it does not apply."""
        unmet = [outcome for outcome in after if outcome and not outcome.finding.holds]
        finding = self._skip(unmet[0]) if unmet else self._find(check)
        if finding is None:
            return None
        outcome = Outcome(self.subject, check.name, finding)
        self.show(outcome)
        return outcome

    def _skip(self, unmet: Outcome) -> Finding:
        needed = f"`{unmet.check}`"
        if unmet.subject != self.subject:
            needed += f" of {unmet.subject}"
        return unchecked(f"it needs {needed}.", "See to that first.")

    def _find(self, check: Check) -> Finding | None:
        try:
            with interruptible(postpone=self.writes), deadline(LONGEST_CHECK):
                return check.examine(*self.arguments)
        except Held as error:  # a run holds the whole warehouse, as one on DuckDB does
            return unchecked(f"{error.cause}.", "Try again when that is done.")
        except SourceLocked:
            self._disconnect()
            return unchecked("another session has locked a table of the source.", "Try again when that is done.")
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
        """Close the subject's session, which may be lost or in the middle of a statement. The next check reopens it."""
        for argument in self.arguments:
            if isinstance(argument, Session):
                with suppress(Exception), deadline(_LONGEST_CLOSE):
                    argument.close()
