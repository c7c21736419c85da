"""Each module has `run(folder, report, scale)`. `scale` is the keys of the smaller table: a million by default."""

ROUNDS = 7  # for what takes a second or less
LONG_ROUNDS = 3
CAP_MB = 2500  # of memory, in which the largest loads must finish
OURS = "incremental-assets"
SQL = "bare SQL"
