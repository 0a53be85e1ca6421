"""Small files in other tools' formats. The times in them are made up."""

import json

import onnx


def _tensor(index):
    return {"Name": f"t{index}", "Dimensions": [1, 8], "Format/Datatype": "Row major linear FP32"}


def write_export(folder, times):
    """What trtexec's --exportLayerInfo and --exportProfile write for a chain of layers, given their milliseconds."""
    layers = [
        {"Name": name, "LayerType": "PointWiseV2", "Inputs": [_tensor(index)], "Outputs": [_tensor(index + 1)]}
        for index, name in enumerate(times)
    ]
    rows = [{"name": name, "timeMs": 4 * ms, "averageMs": ms, "medianMs": ms} for name, ms in times.items()]
    folder.mkdir(exist_ok=True)
    (folder / "graph.json").write_text(json.dumps({"Layers": layers, "Bindings": ["t0", f"t{len(times)}"]}))
    (folder / "profile.json").write_text(json.dumps([{"count": 4}, *rows]))
    return folder / "graph.json", folder / "profile.json"


def write_onnx(path, body="y = Log(x)"):
    text = f'<ir_version: 9, opset_import: ["": 17]> logs (float[batch, 4] x) => (float[batch, 4] y) {{ {body} }}'
    onnx.save(onnx.parser.parse_model(text), path)
    return path
