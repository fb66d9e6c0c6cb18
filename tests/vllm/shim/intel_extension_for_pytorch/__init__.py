"""Stands in for the package from which vLLM takes its attention on a CPU."""
