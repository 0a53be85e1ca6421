"""A profile says how its runs were made, since trtexec makes them otherwise."""

import json

import tripscope
from exports import profile_of
from lower_layers import lowering_of
from tripscope import tp


def test_a_latency_states_tf32_the_streams_and_who_made_the_graph(tmp_path):
    program = (lambda a: a @ a, tp.InputInfo([8, 8], tp.float32))
    x, path = tripscope.explore(*program), tmp_path / "profile.json"
    older = profile_of(x, lowering_of(*program), [[8, 8]])
    newer = older | {"aux_streams": 0, "latency": {"from_graph": False, "graph_requested": True, "ms": [1.0]}}
    sources = []
    for profile in (older, newer):
        path.write_text(json.dumps(profile))
        sources.append(x.attach(path).latency.source)
    assert sources[0].endswith("as a CUDA graph, TF32 off")
    assert sources[1].endswith("asked to make its own CUDA graph, TF32 off, no auxiliary streams")
