// A finding's message. Each line is a paragraph, and lines that are indented are another program's own words.

import { h, prose } from "../base/dom";

interface Paragraph {
  text: string;
  isQuoted: boolean;
}

export function splitMessage(message: string): Paragraph[] {
  const found: Paragraph[] = [];
  for (const line of message.split("\n").filter((each) => each.trim())) {
    const [isQuoted, last] = [line.startsWith("  "), found.at(-1)];
    const text = line.replace(/^ {2,4}/, "");
    if (isQuoted && last?.isQuoted) last.text += `\n${text}`;
    else found.push({ text, isQuoted });
  }
  return found;
}

export function paragraphs(message: string): HTMLElement[] {
  return splitMessage(message).map(({ text, isQuoted }) =>
    isQuoted ? h("pre", {}, text) : h("p", {}, ...prose(text)),
  );
}
