/** A prompt and its reply. */

import { button, fill, h, iconButton, picture, set } from "../dom";
import type { Change, Facts, Part, Turn } from "../protocol";
import { type PartView, partView } from "./parts";

export interface TurnActions {
  quote(text: string): void;
  keep(turn: number): unknown;
  goOn(): unknown;
  hasCell(id: string): boolean;
}

const LONG_PROMPT = 600;

export class TurnView {
  readonly node: HTMLElement;
  facts: Facts;
  private reply = h("div", "dk-reply");
  private memories = h("details", "dk-fold");
  private footer = h("div", "dk-footer");
  private parts: PartView[] = [];

  constructor(
    readonly turn: Turn,
    private actions: TurnActions,
  ) {
    this.node = h("article", "dk-turn", this.prompt(), this.memories, this.reply, this.footer);
    set(this.node, { "aria-label": `Turn ${turn.number}` });
    turn.parts.forEach((part, index) => this.place(index, part));
    this.conclude((this.facts = turn.facts));
  }

  change({ parts, facts }: Change): void {
    for (const each of parts) {
      if ("more" in each) this.parts[each.index]?.markdown?.append(each.more);
      else this.place(each.index, each.part);
    }
    if (JSON.stringify(facts) !== JSON.stringify(this.facts)) this.conclude((this.facts = facts));
  }

  showFooter(): void {
    const { over, footer, error, unfinished, ranCode, canKeep, keptIn } = this.facts;
    const isOutside = canKeep && !(keptIn && this.actions.hasCell(keptIn));
    const keep = () => this.actions.keep(this.turn.number);
    const text = () => this.parts.flatMap((part) => (part.node === part.markdown?.node ? part.markdown.source : []));
    if (!over) return;
    const hadFocus = this.footer.contains(document.activeElement);
    const quote = iconButton(
      "quote",
      "Quote the reply",
      () => this.quote(this.reply, text().join("\n\n")),
      "dk-subtle",
    );
    fill(
      this.footer,
      error && h("p", "dk-error", error),
      h(
        "div",
        "dk-row",
        h("span", "dk-quiet dk-facts", footer.replace(/ (?=\d)/g, "\u00a0")),
        isOutside && !ranCode && iconButton("insert", "Keep in notebook", keep, "dk-subtle"),
        quote,
      ),
      isOutside && ranCode && h("span", "dk-outside", "Ran code · not in the notebook"),
      isOutside && ranCode && button("Keep in notebook", keep),
      canKeep && !isOutside && h("span", "dk-quiet", "In the notebook"),
      unfinished && button("Continue", () => this.actions.goOn(), "dk-continue"),
    );
    if (hadFocus) quote.focus();
  }

  private prompt(): HTMLElement {
    const { prompt, images, work, sender } = this.turn;
    if (work) return h("details", "dk-fold", h("summary", "", `From ${work}`), h("pre", "", prompt));
    const [, quoted = "", rest = ""] = /^((?:> .*\n)+\n)?([^]*)/.exec(prompt)!;
    const words = h("div", "dk-words", rest.length > LONG_PROMPT ? `${rest.slice(0, LONG_PROMPT)}… ` : rest);
    if (rest.length > LONG_PROMPT) words.append(button("Show all", () => fill(words, rest)));
    return h(
      "div",
      "dk-prompt",
      sender && h("div", "dk-quiet", `From ${sender}`),
      quoted && h("blockquote", "", quoted.replace(/^> /gm, "").trim()),
      words,
      ...images.map((image) => picture(image, "Your image")),
      iconButton("quote", "Quote the prompt", () => this.quote(words, rest), "dk-subtle"),
    );
  }

  /** What is selected in the element, or else all of it. */
  private quote(element: HTMLElement, all: string): void {
    const selection = getSelection();
    this.actions.quote((element.contains(selection?.anchorNode ?? null) && selection?.toString()) || all);
  }

  private place(index: number, part: Part): void {
    const old = this.parts[index];
    if (old?.update) return old.update(part);
    const view = (this.parts[index] = partView(part));
    if (old) old.node.replaceWith(view.node);
    else this.reply.append(view.node);
  }

  private conclude({ over, memories }: Facts): void {
    const label = `Uses ${memories.length} ${memories.length === 1 ? "memory" : "memories"}`;
    const items = memories.map(({ id, text }) => h("li", "", text, " ", h("span", "dk-quiet", id)));
    fill(this.memories, h("summary", "", label), h("ul", "", ...items));
    this.memories.hidden = !memories.length;
    this.node.ariaBusy = String(!over);
    if (over) this.parts.forEach((part) => part.markdown?.finish());
    this.showFooter();
  }
}
