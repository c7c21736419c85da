"""Stops: the points at which a run will not destroy something unless the user says so.

`confirm` has one meaning: go ahead with a stop that an earlier run has reported for this table, unless it has grown
since. So nobody confirms what they have not been shown.
"""

from __future__ import annotations

from collections.abc import Sequence

from incremental_assets.state.model import Details


class Stop(Details):
    """One stop that a run has met."""

    code: str  # what it is about, such as a snapshot's name. Two stops are the same if their codes are.
    size: int  # how much it would destroy
    mode: str  # of the run that met it


class ReportedStops(Details):
    """The stops that a table's runs have reported, and that have not been passed or gone away since."""

    stops: tuple[Stop, ...] = ()

    def allow(self, stop: Stop) -> bool:
        """Return whether a stop has been reported, and was at least as large then."""
        return any(reported.code == stop.code and reported.size >= stop.size for reported in self.stops)

    def after_stopping(self, met: Sequence[Stop]) -> ReportedStops:
        """Return the list once a run has stopped. It has `met` that stop, and before it those that it passed."""
        return ReportedStops(stops=(*self.after_finishing(met[-1].mode, met).stops, *met))

    def after_finishing(self, mode: str, passed: Sequence[Stop]) -> ReportedStops:
        """Return the list once a run has finished. The stops of other modes still wait for their runs."""
        codes = {stop.code for stop in passed}
        return ReportedStops(stops=tuple(stop for stop in self.stops if stop.mode != mode and stop.code not in codes))
