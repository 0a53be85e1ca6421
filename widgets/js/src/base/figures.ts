// Figures as text. A duration reads as it does in Python.

export function duration(ms: number, more = 0): string {
  const [value, unit] = ms >= 999.5 ? [ms / 1000, "s"] : ms >= 0.9995 ? [ms, "ms"] : [ms * 1000, "µs"];
  return `${value.toFixed(value ? more + (value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2) : 0)} ${unit}`;
}

/** With a decimal prefix, as in "1.2 GFLOP". */
export function amount(value: number, unit: string): string {
  const prefixes = ["", "k", "M", "G", "T", "P", "E"];
  let step = 0;
  for (; value >= 999.5 && step < prefixes.length - 1; step++) value /= 1000;
  return `${value.toFixed(step && value < 9.95 ? 1 : 0)} ${prefixes[step]}${unit}`;
}

/** A number of bytes, with a binary prefix, as in "12.5 MiB". */
export function size(bytes: number): string {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  let step = 0;
  for (; bytes >= 1024 && step < units.length - 1; step++) bytes /= 1024;
  return `${bytes.toFixed(step ? 1 : 0)} ${units[step]}`;
}

export function percent(part: number, whole: number): string {
  const share = whole ? (100 * part) / whole : 0;
  return !share ? "0%" : share < 0.05 ? "<0.1%" : `${share.toFixed(share < 99.95 ? 1 : 0)}%`;
}

export function relativeError(error: number): string {
  return `${Number((100 * error).toPrecision(2))}%`;
}
