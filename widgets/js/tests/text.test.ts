import assert from "node:assert/strict";
import { test } from "node:test";
import { count, grouped, printable, shorten } from "../src/base/text";
import { steps } from "../src/report/report";

test("thousands are grouped, and decimals are not", () => {
  assert.deepEqual([999, 1000, -1234567, 1234.56789].map(grouped), ["999", "1,000", "-1,234,567", "1,234.56789"]);
});

test("a count agrees with its noun", () => {
  assert.deepEqual([count(0, "op"), count(1, "op"), count(2000, "op")], ["0 ops", "1 op", "2,000 ops"]);
});

test("characters that SVG forbids, or that reorder text, become visible", () => {
  assert.equal(printable("a\0b\u202ec\td"), "a␀b\ufffdc\td");
});

test("shortened text is no longer than its limit", () => {
  assert.deepEqual([shorten("abcd", 4), shorten("abcde", 4)], ["abcd", "abc…"]);
});

test("shortened text ends with a whole character", () => {
  assert.deepEqual([shorten("a𝛼𝛽c", 4), shorten("a𝛼𝛽c", 5)], ["a𝛼…", "a𝛼…"]);
});

test("an index belongs to the list that it follows", () => {
  assert.deepEqual(steps("encoder.layers.0.fc1"), ["encoder", "layers.0", "fc1"]);
  assert.deepEqual(steps(""), []);
});
