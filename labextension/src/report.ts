/** A command's answer, with its buttons and pickers. It shows in the panel and in cells. */

import { button, fill, h, set } from "./dom";
import { type Link, problemOf } from "./link";
import type { Action, Block, Picker, Report, Table } from "./protocol";

export function pickerView({ label, line, current, options }: Picker, run: (line: string) => unknown): HTMLElement {
  const choices = options.map(([value, name]) => set(h("option", "", name), { value }));
  const select = set(h("select", "dk-picker", ...choices), { "aria-label": label, title: label });
  select.value = current;
  select.onchange = async () => {
    if ((await run(`${line} ${select.value}`)) === false) select.value = current;
  };
  return select;
}

const WORKING = "Working…";
const LOG_STYLE = "display: flex; flex-direction: column-reverse; max-height: 13em; overflow: auto";

export class ReportView {
  readonly node = h("div", "dk-report");
  private parts = { inputs: h("div"), content: h("div"), actions: h("div") };
  private drawn = new Map<HTMLElement, string>();
  private remark = set(h("div", "dk-quiet"), { role: "status" });
  private refresh = "";
  private latest = 0;

  /** `isKeptUp`: someone else shows what an action has changed. */
  constructor(
    private link: Link,
    private options = { isKeptUp: false },
  ) {
    fill(this.node, ...Object.values(this.parts), this.remark);
  }

  get isWorking(): boolean {
    return this.remark.textContent === WORKING;
  }

  show({ refresh, blocks }: Report): void {
    const { inputs, content, actions } = this.parts;
    const hadFocus = inputs.contains(document.activeElement) && document.activeElement?.ariaLabel;
    const only = (...kinds: Block["kind"][]) => blocks.filter(({ kind }) => kinds.includes(kind));
    const shown = only("text", "verbatim", "markdown", "table");
    this.refresh = refresh;
    this.draw(inputs, only("picker", "search"));
    this.draw(content, shown);
    this.draw(actions, only("action"));
    // A board that is one run of lines is a log, and stays scrolled to its newest.
    const isLog = this.options.isKeptUp && shown.length === 1 && shown[0]?.kind === "verbatim";
    content.style.cssText = isLog ? LOG_STYLE : "";
    if (hadFocus && !inputs.contains(document.activeElement))
      [...inputs.querySelectorAll<HTMLElement>("input, select")].find((e) => e.ariaLabel === hadFocus)?.focus();
  }

  /** A board changes under the user's hands, so what has not changed keeps its typing, focus and clicks. */
  private draw(part: HTMLElement, blocks: Block[]): void {
    const json = JSON.stringify(blocks);
    if (this.options.isKeptUp && this.drawn.get(part) === json) return;
    this.drawn.set(part, json);
    const views = blocks.map((block) => this.block(block));
    if (part === this.parts.content) fill(part, ...views);
    else fill(part, views.length > 0 && h("div", "dk-controls", ...views));
  }

  /** Show this command's answer in place of the present one. */
  load(line: string): Promise<boolean> {
    return this.run(line, "");
  }

  private async run(line: string, refresh = this.refresh): Promise<boolean> {
    const mine = ++this.latest;
    this.remark.classList.remove("dk-error");
    this.remark.textContent = WORKING;
    try {
      const answer = await this.link.call("command", { line });
      const next = refresh ? await this.link.call("command", { line: refresh }) : answer;
      if (mine !== this.latest) return true;
      if (next && !this.options.isKeptUp) this.show(next);
      fill(this.remark, ...(refresh && answer ? answer.blocks.map((block) => this.block(block)) : []));
      return true;
    } catch (error) {
      this.remark.classList.add("dk-error");
      this.remark.textContent = problemOf(error).text;
      return false;
    }
  }

  private block(block: Block): HTMLElement {
    switch (block.kind) {
      case "text":
        return h("p", "", block.text);
      case "verbatim":
        return h("pre", "", block.text);
      case "markdown": {
        const place = h("div", "dk-prose");
        void import("./markdown/view").then(({ MarkdownView }) => place.append(new MarkdownView(block.text).node));
        return place;
      }
      case "table":
        return this.table(block);
      case "action":
        return this.action(block);
      case "picker":
        return h(
          "label",
          "",
          `${block.label} `,
          pickerView(block, (line) => this.run(line)),
        );
      case "search": {
        const input = set(h("input", "dk-input"), {
          type: "search",
          "aria-label": block.label,
          placeholder: block.label,
        });
        input.value = block.text;
        input.onkeydown = async (event) => {
          if (event.key !== "Enter" || event.isComposing) return;
          const typed = input.value;
          if (this.options.isKeptUp) input.value = "";
          if (!(await this.load(`${block.line} ${typed}`.trim()))) input.value ||= typed;
        };
        return input;
      }
    }
  }

  private table({ header, rows, actions }: Table): HTMLElement {
    const head = header.length > 0 && h("thead", "", h("tr", "", ...header.map((name) => h("th", "", name))));
    const body = rows.map((row, index) => {
      const cells = row.map((text, column) =>
        set(h(header.length || column ? "td" : "th", "", text), { "data-label": header[column] ?? "" }),
      );
      const buttons = actions[index]?.map((action) => this.action(action));
      return h("tr", "", ...cells, buttons && h("td", "dk-row-actions", ...buttons));
    });
    return h("table", header.length > 2 ? "dk-wide" : "", head, h("tbody", "", ...body));
  }

  private action({ label, line, draft }: Action): HTMLElement {
    const element = button(label, () => {
      if (draft === null) return this.run(line);
      const box = set(h("textarea", "dk-input", draft), { "aria-label": label, rows: "3" });
      const save = button("Save", () => this.run(`${line} ${box.value}`), "dk-primary");
      const editor: HTMLElement = h(
        "div",
        "dk-editor",
        box,
        save,
        button("Cancel", () => editor.replaceWith(element)),
      );
      element.replaceWith(editor);
      box.focus();
    });
    return element;
  }
}
