// Finds the repeated stretches of a sequence. Equal numbers stand for members that look the same.

import { groupBy } from "../base/lists";

const LONGEST_PERIOD = 100;
export const FEWEST_REPEATS = 3;
const SHORTEST_BLOCK = 3;
/** The share of their layers that two similar blocks have in common. */
const LEAST_SIMILARITY = 2 / 3;

/** The position at which each instance starts, and then the position at which the last one ends. */
export type Bounds = number[];

/** The exact repetition at `start` that covers most, if there is one. */
export function exactRepeat(shapes: number[], start: number): Bounds | undefined {
  let best = { period: 1, times: 1 };
  for (let period = 1; period <= LONGEST_PERIOD && start + period * FEWEST_REPEATS <= shapes.length; period++) {
    let end = start + period;
    while (end < shapes.length && shapes[end] === shapes[end - period]) end++;
    const times = Math.floor((end - start) / period);
    if (times >= FEWEST_REPEATS && period * times > best.period * best.times + period) best = { period, times };
    if (end === shapes.length && times >= FEWEST_REPEATS) break;
  }
  if (best.times < FEWEST_REPEATS) return undefined;
  return Array.from({ length: best.times + 1 }, (_, index) => start + index * best.period);
}

/** How many layers two blocks have in common, or 0 if they are not similar. */
function likeness(first: number[], second: number[]): number {
  const unmatched = new Map<number, number>();
  for (const shape of first) unmatched.set(shape, (unmatched.get(shape) ?? 0) + 1);
  let common = 0;
  for (const shape of second) {
    const left = unmatched.get(shape) ?? 0;
    if (left) common += 1;
    unmatched.set(shape, Math.max(0, left - 1));
  }
  return common >= SHORTEST_BLOCK && 2 * common >= LEAST_SIMILARITY * (first.length + second.length) ? common : 0;
}

/** The runs of similar blocks, if each block starts at one of `starts`. A run's score is its layers in common. */
function runsFrom(contents: number[][], starts: number[]): { bounds: Bounds; score: number }[] {
  const runs = [];
  const inside = (start: number, end: number) => contents.slice(start, end).flat();
  for (let first = 0; first + 1 < starts.length; first++) {
    if (starts[first + 1] - starts[first] > LONGEST_PERIOD) continue;
    const run = { bounds: [starts[first], starts[first + 1]], score: 0 };
    let block = inside(starts[first], starts[first + 1]);
    let length = starts[first + 1] - starts[first];
    for (let next = first + 1; next < starts.length; next++) {
      const [start, following] = [starts[next], starts[next + 1] ?? Infinity];
      const isWhole = following - start <= LONGEST_PERIOD && likeness(block, inside(start, following)) > 0;
      // Nothing marks the end of the last block, so it is taken to be as long as the one before.
      const end = isWhole ? following : Math.min(following, start + length, contents.length);
      const candidate = inside(start, end);
      const common = likeness(block, candidate);
      if (!common) break;
      run.bounds.push(end);
      run.score += common;
      [block, length, first] = [candidate, end - start, next];
      if (!isWhole) break;
    }
    if (run.bounds.length > FEWEST_REPEATS) runs.push(run);
  }
  return runs;
}

/**
 * Runs of blocks that are nearly the same, in order and without overlaps.
 *
 * TensorRT fuses across the edges of a model's blocks, so the first, the last and any whose result is also read
 * elsewhere come out a little different. Blocks are found by a member that each has once, such as its attention.
 * `marks` are equal for members that may be that one, and `contents` has the shapes of the layers in each member.
 */
export function similarRepeats(marks: number[], contents: number[][]): Bounds[] {
  const places = [...groupBy(marks.keys(), (position) => marks[position]).values()];
  const runs = places.flatMap((starts) => runsFrom(contents, starts));
  runs.sort((a, b) => b.score - a.score || a.bounds[0] - b.bounds[0]);
  const isTaken = new Uint8Array(marks.length);
  const chosen: Bounds[] = [];
  for (const { bounds } of runs) {
    const stretch = isTaken.subarray(bounds[0], bounds.at(-1));
    if (stretch.includes(1)) continue;
    stretch.fill(1);
    chosen.push(bounds);
  }
  return chosen.sort((a, b) => a[0] - b[0]);
}
