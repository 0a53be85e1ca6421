"""The primitive ops, graphs of them, their origins and their shapes."""
