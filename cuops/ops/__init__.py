"""The public functions: each checks its arguments, makes a request and hands it to `run`."""
