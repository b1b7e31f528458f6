/** The list of commands, variables and files that opens over the text box. */

import { fill, h, set } from "../dom";
import { type Link, newId } from "../link";
import type { Completions } from "../protocol";

const WORTH_ASKING = /^\/\S*( \S*)?$|(^|\W)@[\w./-]*$/;

export class Completer {
  readonly node = set(h("ul", "dk-completions"), { role: "listbox", id: `dk-${newId()}`, "aria-label": "Completions" });
  private shown: (Completions & { typed: string }) | null = null;
  private active = 0;
  private closings = 0; // an answer that arrives after one must not open the list again

  constructor(
    private box: HTMLTextAreaElement,
    private link: Link,
  ) {
    set(box, { "aria-autocomplete": "list", "aria-controls": this.node.id });
    box.addEventListener("input", () => void this.ask());
    box.addEventListener("blur", () => this.close());
    this.node.onmousedown = (event) => event.preventDefault(); // the box keeps the focus
    this.node.hidden = true;
  }

  /** Whether the key was for the list. */
  takes({ key, shiftKey }: KeyboardEvent): boolean {
    if (this.shown?.typed !== this.typed || shiftKey) return false;
    const { word, choices } = this.shown;
    const isComplete = choices[this.active]?.[0] === word || (!word && this.active === 0 && /\s$/.test(this.typed));
    if (key === "Escape") this.close();
    else if (key === "ArrowDown" || key === "ArrowUp") this.select(this.active + (key === "ArrowUp" ? -1 : 1));
    else if (key === "Tab" || (key === "Enter" && !isComplete)) this.accept(this.active);
    else return false;
    return true;
  }

  close(): void {
    this.closings++;
    if (!this.shown) return;
    this.shown = null;
    this.node.hidden = true;
    this.box.removeAttribute("aria-activedescendant");
  }

  private get typed(): string {
    return this.box.value.slice(0, this.box.selectionStart);
  }

  private async ask(): Promise<void> {
    const typed = this.typed;
    if (!WORTH_ASKING.test(typed.slice(-500))) return this.close();
    this.narrow();
    const closings = this.closings;
    const found = await this.link.call("complete", { text: typed.slice(-500) }).catch(() => null);
    if (typed === this.typed && closings === this.closings) this.show(found);
  }

  /** Until the kernel answers, so that Enter and Tab always take what the list shows. */
  private narrow(): void {
    if (!this.shown) return;
    const before = this.shown.typed.slice(0, this.shown.typed.length - this.shown.word.length);
    const word = this.typed.slice(before.length);
    const choices = this.shown.choices.filter(([choice]) => choice.startsWith(word));
    choices.sort(([a], [b]) => Number(b === word) - Number(a === word));
    this.show(this.typed.startsWith(before) ? { word, choices } : null);
  }

  private show(found: Completions | null): void {
    if (!found?.choices.length) return this.close();
    const options = found.choices.map(([choice, about], index) => {
      const option = h("li", "", h("span", "", choice), h("span", "dk-quiet", about));
      option.onclick = () => this.accept(index);
      return set(option, { role: "option", id: `${this.node.id}-${index}` });
    });
    fill(this.node, ...options);
    this.shown = { ...found, typed: this.typed };
    this.node.hidden = false;
    this.select(0);
  }

  private select(index: number): void {
    const options = [...this.node.children];
    this.active = (index + options.length) % options.length;
    options.forEach((option, at) => (option.ariaSelected = String(at === this.active)));
    this.box.setAttribute("aria-activedescendant", options[this.active]!.id);
    options[this.active]!.scrollIntoView({ block: "nearest" });
  }

  private accept(index: number): void {
    if (this.shown?.typed !== this.typed) return;
    const [choice] = this.shown.choices[index]!;
    const end = this.box.selectionStart;
    this.box.setRangeText(choice.endsWith("/") ? choice : `${choice} `, end - this.shown.word.length, end, "end");
    this.close();
    this.box.dispatchEvent(new Event("input"));
  }
}
