/** TeX in Markdown, as MathML, which needs no fonts from elsewhere. */

import type { MarkdownIt, StateBlock, StateInline } from "markdown-it";
import temml from "temml";

// As in a cell: `$5 to $10` is money, and `\[1\]` is a bracket.
const INLINE =
  /\$\$(?<display>[^]{1,1500}?)\$\$|\\\[(?<brackets>\s[^]{1,1500}?|[^\]\n]{0,500}[\\^_=][^\]\n]{0,500}?)\\\]|\$(?<inline>[^\s$`](?:[^$`\n]{0,500}[^\s$`\\])?)\$(?!\w)|\\\((?<parentheses>[^\n]{1,500}?)\\\)/y;
const BLOCK =
  /(?:\$\$(?<display>(?:(?!\$\$)[^]){1,4000})\$\$|\\\[(?<brackets>\s(?:(?!\\\])[^]){1,4000})\\\]|(?<environment>\\begin\{(?<name>[a-z]+\*?)\}[^]{1,4000}?\\end\{\k<name>\}))[ \t]*(?=\n|$)/y;

export function maths(parser: MarkdownIt): void {
  parser.inline.ruler.before("escape", "maths", inline);
  parser.block.ruler.before("lheading", "maths", block, { alt: ["paragraph"] });
  parser.renderer.rules.maths = (tokens, index) => {
    const { content, markup, info } = tokens[index]!;
    try {
      const html = temml.renderToString(content, { displayMode: !!info, throwOnError: true, maxSize: [20, 400] });
      return info ? `<span class="dk-maths">${html}</span>` : html;
    } catch {
      return `<code>${parser.utils.escapeHtml(markup)}</code>`;
    }
  };
}

function inline(state: StateInline, silent: boolean): boolean {
  INLINE.lastIndex = state.pos;
  const match = INLINE.exec(state.src);
  if (!match || INLINE.lastIndex > state.posMax) return false;
  if (!silent) describe(state.push("maths", "", 0), match);
  state.pos = INLINE.lastIndex;
  return true;
}

/** Lines of TeX may look like a list or a heading's underline, so a block of it is found before those. */
function block(state: StateBlock, line: number, end: number, silent: boolean): boolean {
  BLOCK.lastIndex = state.bMarks[line]! + state.tShift[line]!;
  const match = BLOCK.exec(state.src);
  const next = line + (match?.[0].split("\n").length ?? 0);
  if (!match || next > end || /\n\s*(\n|>)/.test(match[0])) return false;
  if (silent) return true;
  const token = state.push("maths", "", 0);
  describe(token, match);
  token.map = [line, (state.line = next)];
  return true;
}

function describe(token: { content: string; markup: string; info: string }, match: RegExpExecArray): void {
  const { display, brackets, environment, inline, parentheses } = match.groups!;
  token.content = display ?? brackets ?? environment ?? inline ?? parentheses ?? "";
  token.info = (inline ?? parentheses) ? "" : "display";
  token.markup = match[0];
}
