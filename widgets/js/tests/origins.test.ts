// From a line to origins and back. tests/explorer/report/test_line_queries.py asks Python the same.

import assert from "node:assert/strict";
import { test } from "node:test";
import shared from "../../../tests/fixtures/line-queries.json";
import { framesByDepth, innermostLine, lineKey, lineOfKey, sourceOfLine } from "../src/report/origins";
import { Selection } from "../src/report/selection";
import { fromTrait } from "../src/report/trait";
import { node, report, stage } from "./support";

const { sources, frames, calls, origins } = shared;
const first = stage(
  "trace",
  origins.map((_, origin) => node("op", [], { origins: [origin] })),
);
const tables = report([first], { sources, frames, calls, origins });
const asLine = (pair: number[] | null) => pair && { source: pair[0], line: pair[1] };

for (const { case: name, line, file, source, origins } of shared.lines) {
  test(name, () => {
    assert.equal(sourceOfLine(tables, line, file) ?? null, source);
    assert.deepEqual(new Selection(tables, fromTrait(tables, { line, file }) ?? null).list(first), origins);
  });
}

for (const { case: name, origins, lines, innermost } of shared.back) {
  test(name, () => {
    const behind = origins.map((origin) => tables.origins[origin]);
    const marked = framesByDepth(tables, behind).flatMap((depth) => [...depth].map((frame) => lineKey(tables, frame)));
    assert.deepEqual([...new Set(marked)].map(lineOfKey), lines.map(asLine));
    const keys = behind.map((call) => innermostLine(tables, call));
    assert.deepEqual(
      keys.map((key) => (key ? lineOfKey(key) : null)),
      innermost.map(asLine),
    );
  });
}
