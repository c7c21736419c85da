"""Every version of each key, whatever the order in which the rows arrive.

A key's *events* are all its accepted rows and deletes, in the merge's order. Its versions follow from those alone.
<table>__history holds the newest event of each version, and <table>__superseded the others that a late row could
need. So a merge adds its rows to the stored events of the keys that it touches, and works their versions out again.

`layout` says what is stored. `revision` does a merge's work: it gathers `events`, among them the `stored` ones, and
has `timeline` make versions of them. `check` looks at the outcome.
"""
