"""The checks that the rounds share. They take a warehouse's rows by table, and raise Damage."""

from collections import Counter

from tests.site import OUTCOMES

# What says when, and by which run, a row was written.
INCIDENTAL = {
    "audit__update_timestamp", "audit__batch_id", "audit__created_at", "audit__changed_at", "audit__rejected_at",
    "audit__reject_id", "audit__closed_by", "loaded_at", "batch_id", "file_stamp",
}  # fmt: skip


class Damage(AssertionError):
    """The product broke a promise."""


def expect(found, wanted, what):
    if found != wanted:
        if isinstance(found, Counter):
            extra = found - wanted
            lost = wanted - found
            raise Damage(f"{what}: {extra.total()} rows too many, {lost.total()} lost, as {next(iter(extra + lost))}")
        raise Damage(f"{what}: {found}, and not {wanted}")


def bag(rows, without=()):
    """Rows in no order. Of the time at which a reject was closed, only that there is one counts."""
    names = sorted(set(rows[0]) - set(without)) if rows else []
    return Counter(
        tuple((name, bool(row[name]) if name == "audit__closed_at" else row[name]) for name in names) for row in rows
    )


def total(tables, label, count):
    """The sum of a count over a table's runs."""
    return sum(run[count] or 0 for run in tables["incremental.runs"] if run["table_name"] == label)


def check_same(tables, wanted, without=lambda label: INCIDENTAL):
    """There are the same tables, with the same rows. `without` gives a table's columns to skip, or None for all."""
    expect(Counter(list(tables)), Counter(list(wanted)), "the list of tables")
    for label, rows in tables.items():
        if (skipped := without(label)) is not None:
            expect(bag(rows, skipped), bag(wanted[label], skipped), label)


def check_books(tables, names, snapshots=()):
    """The state, the counts and the feed of each name's Bronze and Silver agree with their rows."""
    states = {state["table_name"]: state for state in tables["incremental.job_state"]}
    for name in names:
        for label in (f"bronze.{name}", f"silver.{name}"):
            found = [states[label][column] for column in ("status", "owner", "row_count")]
            expect(found, ["IDLE", None, len(tables[label])], f"the state of {label}")
        _check_counts(tables, name, name in snapshots)
        _check_feed(tables[f"silver.{name}__changes"], tables[f"silver.{name}"], f"the feed of {name}")


def _check_counts(tables, name, from_snapshots):
    bronze = f"bronze.{name}"
    silver = f"silver.{name}"
    feed = Counter(change["audit__operation"] for change in tables[f"{silver}__changes"])
    loaded = len(tables[bronze]) + total(tables, bronze, "deleted_rows")  # those are the purged rows
    wanted = [
        (bronze, "loaded_files", sum(file["table_name"] == bronze for file in tables["incremental.loaded_files"])),
        (bronze, "loaded_rows", loaded),
        (bronze, "rejected_rows", len(tables.get(f"{bronze}__rejects", ()))),
        (silver, "rejected_rows", len(tables[f"{silver}__rejects"])),
        (silver, "rows_read", sum(total(tables, silver, f"{outcome}_rows") for outcome in OUTCOMES)),
        (silver, "rows_read", loaded + feed["delete"] * from_snapshots),  # inferred deletes count
        (silver, "inserted_rows", feed["insert"]),
        (silver, "updated_rows", feed["update"]),
        (silver, "deleted_rows", feed["delete"]),
    ]
    for label, count, rows in wanted:
        expect(total(tables, label, count), rows, f"the sum of {count} for {label}")


def _check_feed(feed, silver, what):
    def content(row):
        return {name: row.get(name) for name in ("id", "amount", "note", "audit__row_hash")}

    replayed = {}
    for change in sorted(feed, key=lambda change: change["audit__changed_at"]):
        key = change["id"]
        operation = change["audit__operation"]
        expect(replayed.pop(key, None) is None, operation == "insert", f"{what}: key {key} is new at its {operation}")
        if operation != "delete":
            replayed[key] = change
    expect(bag([*map(content, replayed.values())]), bag([*map(content, silver)]), what)
    expect(len({change["idempotency_key"] for change in feed}), len(feed), f"{what}: distinct idempotency keys")


def check_quiet(results):
    """A run found nothing to do, and nothing to warn of, such as what looks like an edit by hand."""
    for key, result in results.items():
        rows = getattr(result, "loaded_rows", 0) + getattr(result, "rows_read", 0)
        expect((rows, result.warnings), (0, ()), f"the rows and warnings of a further run of {key}")


def check_rebuilt(rebuilt, before, incidental=lambda label: INCIDENTAL):
    """A rebuild left each Silver, its history, its rejects and its feed as they were."""

    def without(label):
        return incidental(label) if label.startswith("silver.") and not label.endswith("__superseded") else None

    try:
        check_same(rebuilt, before, without)
    except Damage as damage:
        raise Damage(f"after a rebuild, {damage}") from None
