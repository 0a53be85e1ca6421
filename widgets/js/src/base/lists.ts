// Grouping and searching lists.

export function groupBy<T, K>(items: Iterable<T>, keyOf: (item: T) => K): Map<K, T[]> {
  const groups = new Map<K, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}

/** The indices of the items that pass the test. */
export function positions<T>(items: T[], test: (item: T, index: number) => unknown): number[] {
  const found = [];
  for (let index = 0; index < items.length; index++) if (test(items[index], index)) found.push(index);
  return found;
}

/** A 1 at each of the indices, and a 0 elsewhere. It is quicker to ask than a set. */
export function mask(length: number, indices: Iterable<number>): Uint8Array {
  const marks = new Uint8Array(length);
  for (const index of indices) marks[index] = 1;
  return marks;
}

/** Whether two lists hold the very same things. */
export function areSame(first: unknown[], second: unknown[]): boolean {
  return first.length === second.length && first.every((each, index) => each === second[index]);
}
