"""What the warehouse remembers of each table, and the protocol by which a run changes it."""
