/** Markdown in which an agent's text stays text: no raw HTML, no scripted links, and nothing is fetched. */

import markdownIt from "markdown-it";
import { iconButton } from "../dom";
import { highlight } from "./highlight";
import { maths } from "./maths";

const LINK = /^(https?:\/\/|mailto:)/i;
const INLINE_IMAGE = /^data:image\/(png|jpeg|gif|webp);base64,/;

// Markup is copied without its listeners, so the log listens for these by their class.
const CODE_TOOLS = [
  iconButton("copy", "Copy", () => {}, "dk-copy").outerHTML,
  iconButton("insert", "Insert as cell", () => {}, "dk-insert").outerHTML,
].join("");

export const parser = markdownIt({ html: false, linkify: true }).use(maths);
const { escapeHtml } = parser.utils;
const { rules } = parser.renderer;

parser.linkify.set({ fuzzyLink: false, fuzzyEmail: false }); // df.info is no address
parser.validateLink = () => true; // the rules below decide what a link becomes

function anchor(address: string): string {
  const target = LINK.test(address) ? `href="${escapeHtml(address)}" target="_blank" rel="noopener noreferrer"` : "";
  return `<a ${target} title="${escapeHtml(address.slice(0, 300))}">`;
}

export function codeBlock(code: string, language: string): string {
  const head = `<div class="dk-code-head"><span>${escapeHtml(language)}</span>${CODE_TOOLS}</div>`;
  return `<div class="dk-code">${head}<pre><code>${highlight(code, language)}</code></pre></div>`;
}

rules.link_open = (tokens, index) => anchor(String(tokens[index]!.attrGet("href")));
rules.image = (tokens, index) => {
  const address = String(tokens[index]!.attrGet("src"));
  const label = escapeHtml(tokens[index]!.content || "image");
  return INLINE_IMAGE.test(address)
    ? `<img class="dk-picture" src="${escapeHtml(address)}" alt="${label}">`
    : `${anchor(address)}${label}</a>`;
};
rules.fence = rules.code_block = (tokens, index) => {
  const { content, info } = tokens[index]!;
  return codeBlock(content, /^[\w+#-]{0,20}/.exec(info.trim())![0]);
};
rules.table_open = () => '<div class="dk-table"><table>';
rules.table_close = () => "</table></div>";
