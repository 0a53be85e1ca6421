"""The public ops, each written in terms of trace primitives."""
