// Numbers and users' text, made fit to show.

/** Puts a visible sign in place of each character that SVG forbids, or that would reorder the text around it. */
export function printable(text: string): string {
  return text.replace(/[\0-\b\v-\x1f\x7f\u202a-\u202e\u2066-\u2069\ufffe\uffff\p{Surrogate}]/gu, (character) =>
    character < " " ? String.fromCharCode(0x2400 + character.charCodeAt(0)) : "\ufffd",
  );
}

/** With commas between the thousands. `toLocaleString` would cost the first picture 40 ms, to load the locale. */
export function grouped(number: number): string {
  return String(number).replace(/(?<!\.\d*)\B(?=(\d{3})+\b)/g, ",");
}

export function count(number: number, noun: string): string {
  return `${grouped(number)} ${noun}${number === 1 ? "" : "s"}`;
}

/** It never cuts between the two halves of a character such as "𝛼". */
export function shorten(text: string, most: number): string {
  return text.length > most ? `${text.slice(0, most - 1).replace(/[\ud800-\udbff]$/, "")}…` : text;
}
