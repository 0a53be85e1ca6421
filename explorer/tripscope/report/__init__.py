"""The Report: the versioned JSON document that is all the views see. docs/formats.md describes it."""
