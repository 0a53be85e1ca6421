"""Every stage of a random program gives what its trace gives. `make fuzz` tries many more."""

import os

import pytest

import tripscope
from lower_layers import assert_builds, lowering_of
from programs import Program
from support import assert_stages_agree
from tripscope import tp

LONG_RUN = int(os.environ.get("TRIPSCOPE_FUZZ", 0))


def check(program, stages=None):
    print(program.code, *program.infos, sep="\n")
    x = tripscope.explore(program.function(), *program.infos)
    assert_stages_agree(x, program.inputs, stages)
    try:
        x.run(*program.other_inputs, stage="trace")
    except tp.TripyException:
        return x  # those sizes do not fit this program
    assert_stages_agree(x, program.other_inputs, stages)
    return x


@pytest.mark.parametrize("seed", range(LONG_RUN or 150))
def test_stages_agree(seed):
    program = Program(seed)
    x = check(program)
    if LONG_RUN:
        assert x.stages["engine"].name == "engine"  # in a child, since a new program may crash the builder
    elif seed < 40:
        assert_builds(lowering_of(program.function(), *program.infos))


@pytest.mark.gpu
@pytest.mark.parametrize("seed", range(LONG_RUN or 150))
def test_engine_agrees(seed):
    check(Program(seed, exact=True), stages=["engine"])
