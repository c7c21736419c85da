"""What is due, and why the rest is not. Knows nothing of Dagster.

`pace` says how often to poll, `poller` polls, `cursor` remembers, and `tick` decides what to ask for, given what is
`shown`.
"""
