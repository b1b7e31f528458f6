/** Finds how much of a growing text is settled: nothing that follows can change how it renders. */

import type { Token } from "markdown-it";

export interface Cut {
  /** The settled tokens, and how many characters they stand for. */
  tokens: Token[];
  length: number;
  /** For a cut inside a huge block: the lines that open it again. */
  reopening: string;
}

/** Before the last block that starts on a finished line, after a blank one. */
export function betweenBlocks(text: string, tokens: Token[]): Cut | null {
  const lines = text.split("\n");
  const isFresh = (line: number) => line > 0 && line < lines.length - 1 && !lines[line - 1]!.trim();
  const index = tokens.findLastIndex((token, at) => at > 0 && startsBlock(token) && isFresh(token.map![0]));
  return index < 0 ? null : { tokens: tokens.slice(0, index), length: offset(lines, tokens[index]!), reopening: "" };
}

/** For a text that is too long to parse again and again, and has no such place. */
export function withinBlock(text: string, parse: (text: string) => Token[]): Cut {
  const lineEnd = text.lastIndexOf("\n") + 1;
  const end = lineEnd > text.length / 2 ? lineEnd : Math.max(text.lastIndexOf(" ") + 1, text.length - 200);
  const whole = text.slice(0, end);
  const [lines, tokens] = [whole.split("\n"), parse(whole)];

  const isItem = (token: Token) => token.type === "list_item_open" && token.level === 1;
  const start = tokens.findLast((token) => (startsBlock(token) || isItem(token)) && token.map![0] > 0);
  if (start) {
    const length = offset(lines, start);
    return { tokens: parse(whole.slice(0, length)), length, reopening: "" };
  }
  const open = tokens.findLast((token) => token.type === "fence" || token.type === "table_open");
  const [first, last] = open?.map ?? [0, 0];
  const frame = lines.slice(first, first + (open?.type === "fence" ? 1 : 2));
  const reopening = open && last >= lines.length - 1 && !isClosed(open) ? frame.map((line) => `${line.trim()}\n`) : [];
  if (open?.type === "fence" && end !== lineEnd) open.content = open.content.replace(/\n$/, "");
  return { tokens, length: end, reopening: reopening.join("").length < end / 2 ? reopening.join("") : "" };
}

function isClosed({ type, map, content }: Token): boolean {
  return type === "fence" && map![1] - map![0] > content.replace(/\n$/, "").split("\n").length + 1;
}

function startsBlock(token: Token): boolean {
  return token.level === 0 && token.nesting >= 0 && !!token.map;
}

function offset(lines: string[], token: Token): number {
  return lines.slice(0, token.map![0]).reduce((sum, line) => sum + line.length + 1, 0);
}
