"""Dims that depend on each other, as a decoder's mask does on its past and its new tokens."""

import numpy as np
import pytest

import tripscope
from lower_layers import findings_without_engine, traced_model
from onnx_models import model_of, randoms
from tripscope import tp
from tripscope.command.main import main
from tripscope.model.relations import Relation, parse_expression

pytestmark = pytest.mark.usefixtures("no_trial")


def decoder(total, past="past", new="new", present="?", mask="keep", positions=2000):
    """It reads the mask, and a table of positions, at each place of the extended cache."""
    graph = f"""(float[1, {new}, 4] embeds, float[1, {total}] {mask}, float[1, 1, {past}, 4] cache)
        => (float[1, 1, {present}, 4] present, float y)
        <int64 zero = {{0}}, int64 one = {{1}}, int64 two = {{2}}, int64[1] axes = {{1}}, float[1, 1, {new}, 4] keys> {{
        keys = Unsqueeze(embeds, axes)
        present = Concat<axis = 2>(cache, keys)
        sizes = Shape(present)
        length = Gather(sizes, two)
        places = Range(zero, length, one)
        [masking] seen = Gather<axis = 1>({mask}, places)
        [placing] position = Gather(table, places)
        y = Add(seen, position)
    }}"""
    return model_of(graph, table=randoms(positions))


def shapes(total=(1, 7, 80), past=(0, 4, 64), new=(1, 3, 16)):
    given = {"embeds": new and [1, new, 4], "keep": total and [1, total], "cache": past and [1, 1, past, 4]}
    return {name: shape for name, shape in given.items() if shape}


def faults(model):
    return [each.message for each in findings_without_engine(model) if each.severity != "note"]


def bounds(model, name, axis):
    return tuple(end[axis] for end in vars(model.graph("network").infos[name].shape_bounds).values())


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (decoder('"past + new"'), {}),
        (decoder('"s1 + s0"', "s1", "s0"), {"shapes": shapes(total=None)}),
        (decoder("total_sequence_length", "past_sequence_length", "sequence_length"), {}),
        (decoder('"past_sequence_length + 1"', "past_sequence_length", "sequence_length"), {}),
        (decoder("whole", present="whole"), {}),
        (decoder("s2", "s1", "s0", mask="attention_mask"), {}),
        (decoder("?", "?", "?", mask="attention_mask"), {}),
        (decoder("total_length"), {}),
        (decoder("whole", mask="attention_mask"), {"relations": "past = whole - new"}),
        (decoder("total"), {"shapes": shapes()}),
        (decoder("total"), {"shapes": shapes(total=(1, 7, 64))}),
        (decoder("total"), {"shapes": shapes(total=(1, 5, 65), new=1)}),
        (decoder("total"), {"shapes": shapes(total=(2, 8, 32), past=(1, 4, 16), new=(1, 4, 16))}),
        (decoder("total", "s1", "s0"), {"relations": "total = s1 + s0"}),
        (decoder("?", "?", "?"), {"relations": ["keep.shape[1] == cache.shape[2] + embeds.shape[1]"]}),
    ],
)
def test_sizes_that_break_a_relation_are_not_tried(model, options, imported):
    source = imported(model, **options)
    assert faults(source) == []
    assert (
        bounds(source, model.graph.input[1].name, 1)[1]
        == bounds(source, "cache", 2)[1] + bounds(source, "embeds", 1)[1]
    )


@pytest.mark.parametrize("total", ["total", '"past + new"'])
def test_a_true_fault_is_still_found_at_sizes_that_keep_the_relation(total, imported):
    (message,) = faults(imported(decoder(total, positions=50), shapes=shapes()))
    assert "placing" in message and f"when past = 48 and {total.strip(chr(34))} = 51" in message


def test_a_dim_follows_from_the_others_whichever_is_left_out(imported):
    model = decoder('"past + new"')
    assert bounds(imported(model, shapes=shapes(total=None)), "keep", 1) == (1, 7, 80)
    assert bounds(imported(model, shapes=shapes(past=None)), "cache", 2) == (0, 4, 79)
    examples = {"embeds": randoms(1, 2, 4), "keep": randoms(1, 9)}
    assert bounds(imported(model, examples=examples), "cache", 2) == (7, 7, 7)


@pytest.mark.parametrize(
    ("relations", "message"),
    [
        ("total = past + 2 * new", "does not hold for the sizes at `opt`: total = 7, past = 4, new = 3"),
        ("total = past + old", "The dynamic dims are: new, total, past"),
        ("total", "must set one dim equal to an expression"),
        ("total = past // new", "must set one dim"),
        ("total = __import__('os')", "must set one dim"),
        ("total = keep.shape[1]", "same dim on both sides"),
        ({"total": "past"}, "must list strings"),
    ],
)
def test_a_relation_that_cannot_be_is_refused(relations, message, opened):
    with pytest.raises(tp.TripyException, match=message):
        opened(decoder("total"), shapes=shapes(), relations=relations)


def test_an_expression_means_what_it_does_in_python():
    sizes = {"a.0/b": 7, "a": 3, "x.shape[1]": 10}
    relation = Relation("n", parse_expression("(a.0/b - 1) // 2 * a + x.shape[1]", sizes))
    assert relation.size(sizes) == 19
    assert Relation("n", parse_expression("a - b", "ab")).bounds({"a": (1, 5, 9), "b": (0, 2, 4)}) == (0, 3, 9)


def test_the_command_takes_relations(tmp_path, capsys):
    (tmp_path / "m.onnx").write_bytes(decoder("whole", "s1", "s0").SerializeToString())
    words = [str(tmp_path / "m.onnx"), "--fail-on", "warning"]
    assert main(words) and "index-out-of-range" in capsys.readouterr().out
    assert not main([*words, "--relation", "whole = s1 + s0"])


@pytest.mark.parametrize("total", ["past + new", "total"])
def test_a_traced_function_has_relations_too(total):
    def attend(past, new, mask):
        return tp.concatenate([past, new], 0) * mask

    dims = [("past", 2, 4, 64), ("new", 2, 3, 16), (total, 4, 7, 80)]
    infos = [tp.InputInfo([tp.NamedDimension(*dim)], tp.float32) for dim in dims]
    assert faults(traced_model(attend, *infos)) == []
    x = tripscope.explore(attend, *infos)
    assert x.run(*(np.ones(size, np.float32) for size in (5, 2, 7)), stage="trace")[0].shape == (7,)
