"""A call of an Executable against a bare loop over the same engine. Run with `make benchmark-gpu`."""

import numpy as np

import gpt2
import tripscope
from measuring import medians, report
from tripscope import tp
from tripscope_core.engine import gpu

CALLS = 200


def main():
    if lack := tripscope.missing_for_gpu():
        raise SystemExit(f"This benchmark needs a GPU, but {lack}.")
    cupy = gpu.cupy()
    print(cupy.cuda.runtime.getDeviceProperties(0)["name"].decode())
    for dtype in (tp.float32, tp.float16):
        measure(cupy, dtype)


def measure(cupy, dtype):
    model, arrays, tokens = gpt2.make(dtype)
    executable = tp.compile(model, args=[tp.InputInfo(tokens.shape, tp.int32)])
    resident = tp.Tensor(cupy.asarray(tokens))
    logits = cupy.from_dlpack(executable(resident))
    expected = gpt2.in_numpy({name: array.astype(np.float32) for name, array in arrays.items()}, tokens)
    print(f"GPT-2 {dtype}: the logits differ from NumPy's by at most {np.abs(logits.get() - expected).max():.1e}")
    runner = executable._target.runner

    def bare():
        runner.context.set_tensor_address("output0", logits.data.ptr)
        for _ in range(CALLS):
            runner.context.execute_async_v3(runner.stream.ptr)
            runner.stream.synchronize()

    def ours():
        for _ in range(CALLS):
            executable(resident)

    theirs, mine = (1e3 * seconds / CALLS for seconds in medians(bare, ours))
    report(f"GPT-2 {dtype}: call / bare execute_async_v3", mine / theirs, detail=f"{mine:.3f} ms, {theirs:.3f} ms")


if __name__ == "__main__":
    main()
