"""The soak: kill runs, race them, restart their server and fill their disk, and see that no row suffers.

The kinds of round in `rounds` take turns, each on a new warehouse. The seed fixes the deliveries and the plan of
attack; the scheduler adds its own chance.
"""
