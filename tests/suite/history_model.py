"""What a history should be, in plain Python."""

from itertools import groupby


def versions(events):
    """The versions of one key as (values shown, valid from, valid to).

    `events` are in the merge's order, each as (clock, compared values, values shown). A delete has None for the two.
    """
    last_at = {}
    clock = None
    for time, compared, shown in events:
        clock = time if clock is None else max(clock, time)
        last_at[clock] = (clock, compared, shown)
    runs = [list(run) for _, run in groupby(last_at.values(), key=lambda event: event[1])]
    ends = [run[0][0] for run in runs[1:]]
    return [
        (run[-1][2], run[0][0], end) for run, end in zip(runs, [*ends, None], strict=False) if run[0][1] is not None
    ]
