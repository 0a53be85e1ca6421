// Which nodes a few words stand for. The search box and the tables' filters share it.

import { type Report, shortDtype, type Stage, stageNamed, type StageNode, textOfLine } from "./report";

type Test = (node: StageNode) => boolean;

/** A word such as "float16" or "f16" matches by dtype alone, so that it does not find "bf16". */
export function isDtype(word: string): boolean {
  return /^(?:(?:b?float|u?int|bf|f|i|u)(?:4|8|16|32|64)|bool)$/.test(word);
}

function wordsOf(query: string): string[] {
  return query.toLowerCase().split(/\s+/).filter(Boolean);
}

function holds(word: string): (text: string | null | undefined) => boolean {
  return (text) => !!text?.toLowerCase().includes(word);
}

/** Whether the word is in the name of a node, or for an engine's layer, in that of any op or node that it fused. */
function nameTest(report: Report, stage: Stage, word: string): Test {
  const hasWord = holds(word);
  const isNamed = (node: StageNode) => hasWord(node.label) || hasWord(node.kind) || hasWord(node.name);
  if (stage.name !== "engine") return isNamed;
  const [first, network] = [report.stages[0], stageNamed(report, "network")];
  const isNamedOp = (node: StageNode | undefined) => node?.role === "op" && isNamed(node);
  const namedOrigins = new Set(first === stage ? [] : first.nodes.filter(isNamedOp).flatMap((node) => node.origins));
  return (layer) =>
    isNamed(layer) ||
    !!layer.ops?.some(hasWord) ||
    !!layer.fused?.some((node) => isNamedOp(network?.nodes[node])) ||
    layer.origins.some((origin) => namedOrigins.has(origin));
}

function wordTest(report: Report, stage: Stage, word: string): Test {
  if (isDtype(word)) return (node) => node.tensors.some(({ dtype }) => shortDtype(dtype) === shortDtype(word));
  const [hasWord, isNamed] = [holds(word), nameTest(report, stage, word)];
  const frames = report.frames.map((frame) => hasWord(textOfLine(report, frame)));
  const calls = report.calls.map(({ name, stack }) => frames[stack[0]] || hasWord(name));
  return (node) =>
    isNamed(node) ||
    hasWord(node.module) ||
    node.types.some(hasWord) ||
    node.origins.some((origin) => calls[report.origins[origin]]);
}

/** A test of whether a node matches every word of the query, by op, name, module, dtype or source text. */
export function nodeMatcher(report: Report, stage: Stage, query: string): Test {
  const tests = wordsOf(query).map((word) => wordTest(report, stage, word));
  return (node) => tests.every((test) => test(node));
}

/** The nodes that match. Those that the first word names come first, and constants last. */
export function find(report: Report, stage: Stage, query: string): number[] {
  const [first] = wordsOf(query);
  if (!first) return [];
  const [matches, isNamed] = [nodeMatcher(report, stage, query), nameTest(report, stage, first)];
  const ranks: number[][] = [[], [], []];
  stage.nodes.forEach((node, index) => {
    if (matches(node)) ranks[node.role !== "op" ? 2 : isNamed(node) ? 0 : 1].push(index);
  });
  return ranks.flat();
}
