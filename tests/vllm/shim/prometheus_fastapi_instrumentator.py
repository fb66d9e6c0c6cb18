"""Stands in for a package that vLLM imports, and that only adds HTTP metrics."""


class Instrumentator:
    def __init__(self, **options):
        pass

    def add(self, *arguments, **options):
        return self

    instrument = expose = add
