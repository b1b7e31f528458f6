/** Markdown that grows. Each piece is parsed a bounded number of times, in slices that leave the page responsive. */

import type { Env } from "markdown-it";
import { h } from "../dom";
import { betweenBlocks, type Cut, withinBlock } from "./cut";
import { parser } from "./parser";

const SECTION = 1000; // characters, about a screenful
const WINDOW = 8000; // the most that is parsed at once
const SLICE = 20; // milliseconds
const LONG_IMAGE = /^[^\n]{0,500}!\[[^\]\n]{0,200}\]\(data:image\/[^\n]*\n?/;

const waiting: MarkdownView[] = [];
const wakeUp = new MessageChannel(); // unlike a timer, it is not slowed in a hidden tab
wakeUp.port1.onmessage = renderSlice;

function renderSlice(): void {
  const deadline = performance.now() + SLICE;
  while (waiting.length && performance.now() < deadline) {
    const view = waiting.pop()!; // the newest is the one in sight
    if (view.step()) waiting.push(view);
  }
  if (waiting.length) wakeUp.port2.postMessage(null);
}

export class MarkdownView {
  readonly node = h("div", "dk-markdown");
  private whole: string[] = [];
  private unsettled = "";
  private isContinued = false;
  private env: Env = {};
  private section = h("div");
  private sectionSize = 0;
  private offstage = new DocumentFragment(); // sections wait here, so that what a burst scrolls past is never laid out
  private tail = h("div");
  private isFinished = false;
  private knownReferences = 0;

  constructor(text: string) {
    this.offstage.append(this.section);
    this.node.append(this.tail);
    this.append(text);
  }

  get source(): string {
    return this.whole.join("");
  }

  append(text: string): void {
    this.whole.push(text);
    this.unsettled += text;
    this.schedule();
  }

  finish(): void {
    this.isFinished = true;
    this.schedule();
  }

  /** Render a bounded amount, and say whether there is more. */
  step(): boolean {
    const parse = (text: string) => parser.parse(text, this.env);
    if (this.unsettled.endsWith("\r") && !this.isFinished) return false;
    const size = Math.max(WINDOW, LONG_IMAGE.exec(this.unsettled)?.[0].length ?? 0);
    const raw = this.unsettled.slice(0, size);
    const text = raw.replace(/\r\n?/g, "\n");
    if (text !== raw) {
      this.unsettled = this.unsettled.replace(/\r\n?/g, "\n");
      return true;
    }
    if (text.length > 2 * SECTION) {
      const start = text.slice(0, text.lastIndexOf("\n", 2 * SECTION) + 1);
      const cut = betweenBlocks(start, parse(start));
      if (cut) return (this.settle(cut), true);
    }
    const [isAll, known] = [this.unsettled.length <= size, structuredClone(this.env)];
    const tokens = parse(text);
    const cut = betweenBlocks(text, tokens) ?? (isAll ? null : withinBlock(text, parse));
    if (cut) this.settle(cut);
    if (!isAll) return true;
    this.tail.before(this.offstage);
    this.show(this.tail, tokens.slice(cut?.tokens.length ?? 0));
    if (this.isFinished) return this.startAgainIfLinksWereLate();
    if (!cut) this.env = known; // half of an address must not stick
    return false;
  }

  private schedule(): void {
    if (!waiting.length) queueMicrotask(renderSlice); // so that no frame shows the turn without its text
    if (!waiting.includes(this)) waiting.push(this);
  }

  private settle({ tokens, length, reopening }: Cut): void {
    const piece = h("div");
    this.show(piece, tokens);
    this.section.append(...piece.childNodes);
    this.tail.replaceChildren();
    this.unsettled = reopening + this.unsettled.slice(length);
    this.isContinued = !!reopening;
    if ((this.sectionSize += length) > SECTION) {
      this.section.className = "dk-section"; // which is laid out only when it is in sight
      this.section.style.containIntrinsicSize = `auto ${Math.round(this.sectionSize / 2)}px`;
      this.offstage.append((this.section = h("div")));
      this.sectionSize = 0;
    }
  }

  private show(target: HTMLElement, tokens: Cut["tokens"]): void {
    target.innerHTML = parser.renderer.render(tokens, parser.options, this.env);
    if (this.isContinued) target.firstElementChild?.classList.add("dk-continued");
  }

  /** `[text][1]` may have been shown before the line that says what 1 is. */
  private startAgainIfLinksWereLate(): boolean {
    const references = Object.keys(this.env.references ?? {}).length;
    if (references === this.knownReferences) return false;
    this.env = {};
    parser.block.parse(this.source, parser, this.env, []);
    this.knownReferences = Math.max(references, Object.keys(this.env.references ?? {}).length);
    [this.unsettled, this.isContinued, this.sectionSize] = [this.source, false, 0];
    this.node.replaceChildren((this.section = h("div")), this.tail);
    return true;
  }
}

/** The whole of the code block that this element is in, which may have been cut into several. */
export function codeAround(element: Element): string {
  const blocks = [...element.closest(".dk-markdown, .dk-tool")!.querySelectorAll(".dk-code")];
  const start = blocks.indexOf(element.closest(".dk-code")!);
  const end = blocks.findIndex((block, index) => index > start && !block.matches(".dk-continued"));
  const pieces = blocks
    .slice(start, end < 0 ? undefined : end)
    .map((block) => block.querySelector("code")!.textContent);
  return pieces.join("").replace(/\n$/, "");
}
