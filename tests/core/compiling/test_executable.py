import json
import os

import numpy as np
import pytest

from support import ROOT, no_gpu
from tripscope import tp

VECTOR = tp.InputInfo([tp.NamedDimension("n", 1, 2, 4)], tp.float32)


def vector(*values):
    return tp.Tensor(list(map(float, values))).eval()


def sample(x, scale, d, *rest, size):
    """The function that tests/fixtures/executable-v1.json was saved from."""
    weight = tp.Tensor(np.array([0.5, 1.5], tp.bfloat16.numpy)).cast(tp.float32)
    return x * scale + d["k"][0] - rest[0], tp.iota((size, 1)) * weight


def compile_sample():
    return tp.compile(
        sample, args=[VECTOR, 10, {"k": [VECTOR]}, VECTOR], kwargs={"size": tp.DimensionInputInfo((1, 2, 3))}
    )


def assert_is_the_sample(f):
    assert f.input_infos == {"x": VECTOR, "d.k[0]": VECTOR, "rest0": VECTOR, "size": tp.DimensionInputInfo((1, 2, 3))}
    mixed, table = f(vector(1, 2), {"k": [vector(3, 4)]}, size=tp.DimensionSize(3), rest0=vector(5, 5))
    assert mixed.tolist() == [8, 19] and mixed.shape == (2,) and mixed.device == tp.device("gpu")
    assert table.tolist() == [[0, 0], [0.5, 1.5], [1, 3]]


def test_inputs_are_found_in_containers_and_the_rest_is_baked_in():
    assert_is_the_sample(compile_sample())


def test_a_saved_executable_loads(tmp_path):
    path = tmp_path / "modèle 1.json"
    compile_sample().save(path)
    loaded = tp.Executable.load(path)
    assert_is_the_sample(loaded)
    assert len(loaded.serialized_tensorrt_engine) > 1000
    path.write_text(json.dumps(json.loads(path.read_text()), indent=2), "utf-8-sig", newline="\r\n")
    assert_is_the_sample(tp.Executable.load(path))


@pytest.mark.parametrize("flag", [1, np.True_])
def test_options_that_only_act_like_their_type_are_saved_and_load(tmp_path, monkeypatch, flag):
    monkeypatch.setattr(tp.config, "allow_tf32", flag)
    path = tmp_path / "f.json"
    tp.compile(lambda x: -x, optimization_level=True, args=[VECTOR]).save(path)
    assert '"options": {"optimization_level": 1, "allow_tf32": true}' in path.read_text()
    as_released = {"options": {"optimization_level": True, "allow_tf32": 1}}
    path.write_text(json.dumps(json.loads(path.read_text()) | as_released))
    assert tp.Executable.load(path)(vector(2)).tolist() == [-2]


@pytest.mark.parametrize("name", ["a\0.json", "\ud800.json", "a\0/f.json"], ids=["null", "surrogate", "folder"])
def test_a_name_that_no_file_can_have_is_refused(tmp_path, name):
    with pytest.raises(tp.TripyException, match="Could not write"):
        tp.compile(tp.exp, args=[VECTOR]).save(tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_a_path_or_a_name_that_is_not_utf8_compiles():
    name = os.fsdecode(b"caf\xe9")
    negated = eval(compile("lambda inputs: -next(iter(inputs.values()))", f"/{name}/model.py", "eval"))
    assert tp.compile(negated, args=[{name: VECTOR}])({name: vector(2)}).tolist() == [-2]


def test_format_version_1_loads():
    assert_is_the_sample(tp.Executable.load(ROOT / "tests" / "fixtures" / "executable-v1.json"))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[:-40], "cut short"),
        (lambda text: "[]", "not an executable"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "format version 2"),
        (lambda text: text.replace("tensorrt.linspace", "tensorrt.other"), "damaged.*not known"),
        (lambda text: text.replace('"weights": {"', '"weights": {"x'), "damaged.*is missing"),
        (lambda text: text.replace('"inputs"', '"input"'), "damaged"),
    ],
)
def test_a_damaged_file_is_refused_with_the_cause(tmp_path, damage, cause):
    path = tmp_path / "f.json"
    compile_sample().save(path)
    path.write_text(damage(path.read_text()))
    with pytest.raises(tp.TripyException, match=cause):
        tp.Executable.load(path)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda f: f(tp.ones((2,))), "has not been evaluated"),
        (lambda f: f(tp.Tensor([1.0])), "on the CPU"),
        (lambda f: f([1.0, 2.0]), "must be a tp.Tensor or an array"),
        (lambda f: f(np.ones(2)), "is float64"),
        (lambda f: f(tp.Tensor([1]).eval()), "must be float32"),
        (lambda f: f(vector(1, 2, 3, 4, 5)), "from 1 to 4"),
        (lambda f: f(), r"Expected the arguments \(input\)"),
        (lambda f: f(vector(1), input=vector(1)), "Expected the arguments"),
    ],
)
def test_a_bad_call_is_refused(call, cause):
    with pytest.raises(tp.TripyException, match=cause):
        call(tp.compile(tp.exp, args=[VECTOR]))


def test_an_input_may_be_an_array():
    assert tp.compile(lambda x: -x, args=[VECTOR])(np.float32([1, 2, 3, 4])[::2]).tolist() == [-1, -3]


def test_a_captured_tensor_must_be_on_the_cpu():
    gain = vector(2)
    with pytest.raises(tp.TripyException, match="must be on the CPU"):
        tp.compile(lambda x: x * gain, args=[VECTOR])


def test_a_sequence_of_one_tensor_comes_back_as_a_tuple():
    assert [each.tolist() for each in tp.compile(lambda x: [-x], args=[VECTOR])(vector(1))] == [[-1]]


@no_gpu
def test_with_no_gpu_it_says_once_that_it_interprets(capsys):
    f = tp.compile(lambda x: -x, args=[VECTOR])
    assert f(f(vector(1, 2))).tolist() == [1, 2]
    f.stream.synchronize()
    assert capsys.readouterr().out.count("runs on the interpreter") == 1
