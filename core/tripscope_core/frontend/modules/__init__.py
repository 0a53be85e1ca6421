"""Module and the built-in layers."""
