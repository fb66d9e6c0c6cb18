"""Generated servers, each run with and without captures. See ../servercheck.py."""
