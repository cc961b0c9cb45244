"""Everyday work through each of LandQL's interfaces, beside the fastest peer, in one run.

    cargo build --release --workspace && pip install . -r benches/requirements.txt
    python -m benches.race 'small/*.parquet' WORK

A table is Parquet files with coordinates and axes A00 to A63. Its year, variables and sites'
identifier are found in it, and a case that needs one that it lacks is left out. WORK keeps the
table's database, DuckDB's and FAISS's index for later runs, so each table needs its own. It needs
Linux.

Each module of `groups` lists cases, and says what their peers start from. A case draws trials: a
query with its own columns, constants and vectors, the peers' way of doing the same, and a check.
Every interface and peer gets the same trials, and none gets one twice. The first trials warm it up
and are checked. As many others are timed as fit in a tenth of a second: a time is their mean, or
the median of fewer than 30. A ratio is the fastest peer's time over LandQL's, so above 1 LandQL is
ahead.

Both sides start with their data open and in memory, may use every core, and end with their answer
in memory. The exception is the command, whose time includes starting the process, opening the
database and printing CSV. No peer does those, so it has no ratio.

To keep a run short:

- Work that takes over half a second runs once, and through the first interface only.
- A slow peer may do a share of the work, which its name states, and its time is scaled up.
- Work that does not grow with the table is left out above two million rows.
"""
