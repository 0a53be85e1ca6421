"""The interpreter that evaluates every stage on NumPy."""
