"""Simulates a server whose host queues work for a device, with one planted fault or none.

`server` describes one, `engine` turns that into the actions of a step, `timing` runs them,
`recording` writes a run as Kineto would, and `cases` draws a server and its fault from a seed.
Times are in microseconds throughout.
"""
