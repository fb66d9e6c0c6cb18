"""A docstring."""
from __future__ import annotations
import a

def g(y):
    x = f(y)  # one
    if y: a.b(); pass
    f()
