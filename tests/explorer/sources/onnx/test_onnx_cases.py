"""ONNX's node cases check our reading of each layer against a translation that we did not write.

A tenth of them run by default, with all that differ. TRIPSCOPE_ONNX_CASES=all runs every one.
"""

import os
import re
from collections import Counter

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

from lower_layers import findings_without_engine
from onnx_cases import FORMS, agree, in_form, node_cases, outcome
from tripscope import tp

ALL = os.environ.get("TRIPSCOPE_ONNX_CASES") == "all"

#: The parser reads the node as if these attributes had these values, or with None, were not there.
READ_AS = {
    r"triu(_neg|_out_neg_out|_pos|_out_pos|_square|_square_neg|_one_row)?": {"upper": 0},
    r"attention_(3d_)?(local|bidirectional)_window": {"left_window_size": None, "right_window_size": None},
    r"(gru|lstm|simple_rnn)_batchwise": {"layout": None},
    r"spacetodepth_crd_mode_example": {"mode": None},
    r"mvn_epsilon": {"epsilon": None},
    r"hammingwindow(_symmetric|_alpha_beta)?": {"alpha": 25 / 46, "beta": 21 / 46},
}
#: The parser departs in these too, and a finding says so.
WITH_FINDING = [
    *READ_AS,
    r"attention_4d_(gqa_)?causal_nonpad_(decode(_fp16)?|\w+_prefill|negative_offset_structural_empty)",
    r"attention_4d_(diff_heads_mask4d_padded_kv|padded_kv_bf16)",
    r"averagepool_2d_ceil_last_window_starts_on_pad|maxpool_2d_ceil_output_size_reduce_by_one",
    r"globallppool_(1d_p3|3d)",
    r"nonmaxsuppression_two_classes",
]
#: Whether the parser departs depends on shapes or values, and a finding says so where it does.
BY_VALUE = [
    r"attention_23_boolmask_fullymasked_row_nan_robustness",
    r"logsoftmax_(tied_maxima|large_finite_gap)",
    r"negative_pad_wrap",
    r"clip_min_greater_than_max",
    r"resize_downsample_scales_(linear|cubic|cubic_A_n0p5_exclude_outside)",
    r"matmul_1d_3d",
]
#: The network means what ONNX does, and float32 or float16 cannot meet the case's tolerance.
ROUNDING = [
    r"logsoftmax_small_log_probability_\w+_axis_-?\d(_expanded(_ver18)?)?",
    r"attention_4d_causal_fp16_expanded",
    r"stft(_with_window)?",
    r"reduce_log_sum_exp_float16_large_sum",
]
#: The parser accepts them, but no engine can be built, so TensorRT gives them no meaning.
UNBUILDABLE = [r"cast(like)?_FLOAT(16)?_to_FLOAT8E4M3FN(_expanded)?", r"quantizelinear(_axis|_blocked_asymmetric)?"]
RANDOM = [r"bernoulli_(double|seed)_expanded"]
EXPLAINED = [*WITH_FINDING, *BY_VALUE, *ROUNDING, *UNBUILDABLE, *RANDOM]


def among(patterns, name):
    return any(re.fullmatch(pattern, name) for pattern in patterns)


def named(*patterns):
    return [name for name in node_cases() if among(patterns, name)]


@pytest.fixture
def run(tmp_path, no_trial):
    return lambda name, form="published": outcome(node_cases()[name], form, tmp_path / "case.onnx")


@pytest.fixture
def import_case(imported, no_trial):
    def import_model(name, form="published"):
        model, inputs, _, shapes = in_form(node_cases()[name], form)
        return imported(model, shapes=shapes, examples=inputs)

    return import_model


def test_these_are_the_cases_that_the_lists_explain():
    assert onnx.__version__.startswith("1.24."), (
        f"onnx {onnx.__version__} has other cases than 1.24. Run them all, and bring this file's lists up to date."
    )


@pytest.mark.parametrize("form", FORMS)
def test_every_answer_is_the_expected_one_or_explained(form, run):
    names = list(node_cases()) if ALL else list(node_cases())[FORMS.index(form) :: 10]
    outcomes = {name: run(name, form)[0] for name in names}
    counts = Counter(outcomes.values())
    print(form, dict(counts))
    wrong = [name for name, each in outcomes.items() if each in ("different", "not run")]
    assert [name for name in wrong if not among(EXPLAINED, name)] == []
    assert counts["expected"] >= (1000 if ALL else 90)


@pytest.mark.parametrize("pattern", [*WITH_FINDING, *BY_VALUE, *ROUNDING, *UNBUILDABLE])
def test_no_explanation_is_stale(pattern, run, import_case):
    assert named(pattern)
    for name in named(pattern)[:: 1 if ALL else 4]:
        wrong = next((form for form in FORMS if run(name, form)[0] in ("different", "not run")), None)
        assert wrong, name
        kinds = {finding.kind for finding in findings_without_engine(import_case(name, wrong))}
        assert ("departure" in kinds) == (pattern in (*WITH_FINDING, *BY_VALUE))


@pytest.mark.parametrize("pattern", READ_AS)
def test_onnx_gives_our_answer_for_the_node_as_the_parser_reads_it(pattern, run):
    for name in named(pattern):
        got, x = run(name)
        if got == "refused":
            continue
        model, inputs, _, _ = in_form(node_cases()[name], "published")
        (node,), changes = model.graph.node, READ_AS[pattern]
        kept = [each for each in node.attribute if each.name not in changes]
        del node.attribute[:]
        node.attribute.extend(
            kept + [onnx.helper.make_attribute(*pair) for pair in changes.items() if pair[1] is not None]
        )
        wanted = ReferenceEvaluator(model).run(None, dict(zip(x.examples, inputs, strict=True)))
        assert all(agree(*pair, 1e-3, 1e-6) for pair in zip(x.run(stage="network"), wanted, strict=True)), name


def test_what_is_put_down_to_rounding_is_that_small(run):
    for name in named(*ROUNDING[:-1]):
        got, x = run(name, "stored")
        if got == "refused":
            continue
        (want,) = in_form(node_cases()[name], "published")[2]
        unit = np.finfo(np.float16 if want.dtype == np.float16 else np.float32).eps * np.abs(want).max()
        assert agree(x.run(stage="network")[0], want, 0, 2 * float(unit)), name


@pytest.mark.parametrize("name", ["cast_FLOAT_to_FLOAT8E4M3FN", "quantizelinear"])
def test_the_builder_refuses_what_is_put_down_as_unbuildable(name, import_case):
    compilation = import_case(name).compilation()
    assert compilation.network().compile(compilation.options) is None


def test_a_layer_that_the_interpreter_lacks_is_refused_by_name(run):
    with pytest.raises(tp.TripyException, match=r"RandomUniformLike.*operation=RANDOM_UNIFORM, in the FILL layer op0"):
        run("bernoulli_seed_expanded")[1].run(stage="network")
