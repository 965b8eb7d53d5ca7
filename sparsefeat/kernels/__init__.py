"""Compiled loops: arrays and scalars in, arrays out. Callers check the preconditions."""
