"""A selection as Python sees it. It is None, or a dict of one of these forms:

    {"file": path, "line": 12}                                 a line, and all that it calls
    {"file": path, "line": 12, "column": 4, "end_column": 9}   an expression that starts on the line
    {"stage": "engine", "node": name}
    {"stage": "engine", "nodes": [name, ...]}
    {"module": "blocks.3"}
    {"calls": [index, ...]}                                    a row of the checks

A node may be given by its position in the report, as the views do where a name repeats.
"""

from typing import Any

from tripscope_widgets.payload import Json

_FORMS = [{"line"}, {"line", "column", "end_column"}, {"stage", "node"}, {"stage", "nodes"}, {"module"}, {"calls"}]


def _stage(report: Json, name: Any) -> Json:
    ready = [stage for stage in report["stages"] if stage["status"] == "ready"]
    found: Json | None = next((stage for stage in ready if stage["name"] == name), None)
    if found is None:
        raise ValueError(f"The stage {name!r} is not among {', '.join(stage['name'] for stage in ready)}.")
    return found


def _positions(stage: Json, selection: Json) -> list[int]:
    names: dict[Any, int] = {node["name"]: index for index, node in reversed(list(enumerate(stage["nodes"])))}
    names |= {index: index for index in range(len(stage["nodes"]))}
    wanted = selection["nodes"] if "nodes" in selection else [selection["node"]]
    if not isinstance(wanted, list):
        raise ValueError(f"`nodes` must be a list, not {wanted!r}.")
    for node in wanted:
        if not isinstance(node, (str, int)) or node not in names:
            raise ValueError(f"The stage {stage['name']!r} has no node {node!r}.")
    return [names[node] for node in wanted]


def _source(report: Json, selection: Json) -> int:
    """With no file named, the first in which the line records something."""
    sources = report["sources"]
    if "file" in selection:
        found = [index for index, each in enumerate(sources) if selection["file"] in (each["path"], each["label"])]
    else:
        found = [frame["source"] for frame in report["frames"] if frame["line"] == selection["line"]]
    if not found:
        raise ValueError(f"{selection} is in none of the sources: {', '.join(each['path'] for each in sources)}.")
    return found[0]


def _frames(report: Json, selection: Json) -> set[int]:
    source, line = _source(report, selection), selection["line"]
    frames = {index: frame for index, frame in enumerate(report["frames"]) if frame["source"] == source}
    if "column" in selection:
        span = ("line", "column", "end_column")
        return {index for index, frame in frames.items() if all(frame[key] == selection[key] for key in span)}
    starting = {index for index, frame in frames.items() if frame["line"] == line}
    return starting or {index for index, frame in frames.items() if frame["line"] < line <= frame["end_line"]}


def checked(report: Json, selection: Json | None) -> Json | None:
    """The selection in full. Raises ValueError if the report has no such thing."""
    if selection is None:
        return None
    if not isinstance(selection, dict) or set(selection) - ({"file"} if "line" in selection else set()) not in _FORMS:
        raise ValueError(f'{selection!r} is no selection. Give a "line", a "stage" and a "node", or a "module".')
    if "stage" in selection:
        _positions(_stage(report, selection["stage"]), selection)
    elif "line" in selection:
        if not isinstance(selection["line"], int) or selection["line"] < 1:
            raise ValueError(f"A line is a number from 1, not {selection['line']!r}.")
        if "column" in selection and not _frames(report, selection):
            raise ValueError(f"No expression that records an op has the span {selection}.")
        return selection | {"file": report["sources"][_source(report, selection)]["path"]}
    elif not selected(report, selection, report["stages"][0]["name"]) and "module" in selection:
        raise ValueError(f"There is no module {selection['module']!r}.")
    return selection


def selected(report: Json, selection: Json | None, stage_name: str) -> list[int]:
    """The positions of a stage's nodes that a selection stands for."""
    nodes = _stage(report, stage_name)["nodes"]
    if selection is None:
        return []
    if "stage" in selection:
        picked = _stage(report, selection["stage"])
        positions = _positions(picked, selection)
        if selection["stage"] == stage_name:
            return positions
        origins = {origin for position in positions for origin in picked["nodes"][position]["origins"]}
    elif "module" in selection:
        prefix = f"{selection['module']}."
        inside = [node for node in report["stages"][0]["nodes"] if f"{node['module']}.".startswith(prefix)]
        origins = {origin for node in inside for origin in node["origins"]}
        return [
            index
            for index, node in enumerate(nodes)
            if f"{node['module']}.".startswith(prefix) or not origins.isdisjoint(node["origins"])
        ]
    else:
        frames = _frames(report, selection) if "line" in selection else set()
        calls = {index for index, call in enumerate(report["calls"]) if not frames.isdisjoint(call["stack"])}
        calls.update(selection.get("calls", ()))
        origins = {origin for origin, call in enumerate(report["origins"]) if call in calls}
    return [index for index, node in enumerate(nodes) if not origins.isdisjoint(node["origins"])]
