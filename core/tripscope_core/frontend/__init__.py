"""Tensors, public ops, modules and the constraints that check them."""
