// Sums and extremes of lists of any length, which spreading into Math.max would not take.

export function sum(values: Iterable<number | null | undefined>): number {
  let total = 0;
  for (const value of values) total += value ?? 0;
  return total;
}

export function largest(values: Iterable<number | null | undefined>, least = 0): number {
  for (const value of values) if (value != null && value > least) least = value;
  return least;
}

export function smallest(values: number[]): number {
  return values.reduce((least, value) => Math.min(least, value), Infinity);
}

export function clamp(value: number, least: number, most: number): number {
  return Math.max(least, Math.min(most, value));
}
