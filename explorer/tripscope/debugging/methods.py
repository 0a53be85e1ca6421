"""The debugger's part of an Exploration."""

from tripscope.base import ExplorationBase


class Debugging(ExplorationBase):
    pass
