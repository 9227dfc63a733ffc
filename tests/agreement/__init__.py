"""How closely cuops matches each library: one table of rows, used three ways.

- `make test-peers` holds every row to its bar against the real library;
- `make test` does so against a few recorded outputs, with no peer installed;
- `make agreement` measures the rows, and rewrites docs/agreement.md and the records.

Each `rows_*.py` defines `LIBRARIES`. It imports its peer only inside `Trial.theirs`.
"""
