// Numbers as the debugger's views write them.

import { relativeError } from "../base/figures";
import type { TensorStatistics } from "../report/report";

/** The digits of an element, and of a tensor's range, so that the two agree. */
export const ELEMENT_DIGITS = 5;

export function figure(value: number | null, digits = 4): string {
  if (value === null) return "–";
  const magnitude = Math.abs(value);
  if (value && (magnitude < 1e-3 || magnitude >= 1e6)) return exponential(value, digits);
  return String(magnitude >= 10 ** digits ? Math.round(value) : Number(value.toPrecision(digits)));
}

function exponential(value: number, digits: number): string {
  return value.toExponential(digits - 1).replace(/\.?0*e\+?/, "e");
}

/** A relative error, which is at most 1. */
export function errorText(error: number): string {
  return error > 0 && error < 1e-5 ? "<0.001%" : relativeError(error);
}

/** What an op adds to the error. */
export function addedText(error: number): string {
  return errorText(error).replace(/^(?=\d)/, "+");
}

/** A share as a length in CSS. */
export function cssPercent(share: number): string {
  return `${(100 * share).toFixed(3)}%`;
}

export function elementCount(tensor: TensorStatistics): number {
  return tensor.shape.reduce((product, length) => product * length, 1);
}

/** Whether the report lacks the tensor's range, because that would give its elements away. */
export function isWithheld(tensor: TensorStatistics): boolean {
  return tensor.min === null && elementCount(tensor) > tensor.nan + infinities(tensor);
}

export function infinities(tensor: TensorStatistics): number {
  return tensor.positive_inf + tensor.negative_inf;
}

export function magnitude(tensor: TensorStatistics): number {
  return Math.max(-(tensor.min ?? 0), tensor.max ?? 0);
}

interface Limits {
  largest: number;
  /** Below it, a float loses digits. */
  normal?: number;
}

export const LIMITS = new Map<string, Limits>([
  ["float32", { largest: (2 - 2 ** -23) * 2 ** 127, normal: 2 ** -126 }],
  ["bfloat16", { largest: (2 - 2 ** -7) * 2 ** 127, normal: 2 ** -126 }],
  ["float16", { largest: 65504, normal: 2 ** -14 }],
  ["float8_e4m3fn", { largest: 448, normal: 2 ** -6 }],
  ["float4_e2m1fn", { largest: 6, normal: 1 }],
  ["int64", { largest: 2 ** 63 }],
  ["int32", { largest: 2 ** 31 - 1 }],
  ["int8", { largest: 127 }],
  ["uint8", { largest: 255 }],
  ["int4", { largest: 7 }],
]);
