"""Stepping, values, precision, findings, divergence and failed builds."""
