"""Settings. Assign to them, as in `tp.config.allow_tf32 = True`."""

import os

#: Whether public ops check argument types and dtype constraints.
enable_input_validation: bool = True

#: Whether an engine may do float32 matrix products in TF32, which keeps 10 bits of mantissa.
allow_tf32: bool = False

#: Whether the interpreter runs large float32 and float16 ops on CuPy, where there is a GPU.
interpret_on_gpu: bool = True

#: The most memory that one result of the interpreter may take. All that are alive together may take four times this.
interpreter_max_bytes: int = 2 * 2**30

#: The most multiply-adds that the interpreter spends on one op. A loop counts as one op.
interpreter_max_work: int = 10**12

#: The most ops that the interpreter runs for one loop, over all its trips and with the loops inside it.
interpreter_max_loop_ops: int = 500_000

#: Accepted for nvtripy's sake. Errors always show every frame of the user's code.
extra_error_information: list[str] = []

#: Accepted for nvtripy's sake. TensorRT-RTX times no kernels while building, so nothing is cached.
timing_cache_file_path: str = os.path.join(os.environ.get("TMPDIR", "/tmp"), "tripscope-timing-cache")
