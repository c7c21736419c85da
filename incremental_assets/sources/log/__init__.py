"""Tables that follow their database's log. One reading serves all those of a connection."""
