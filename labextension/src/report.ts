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

export class ReportView {
  readonly node = h("div", "dk-report");
  private body = h("div");
  private remark = set(h("div", "dk-quiet"), { role: "status" });
  private refresh = "";
  private latest = 0;

  /** `isKeptUp`: someone else shows what an action has changed. */
  constructor(
    private link: Link,
    private options = { isKeptUp: false },
  ) {
    fill(this.node, this.body, this.remark);
  }

  show({ refresh, blocks }: Report): void {
    const hadFocus = this.body.contains(document.activeElement) && document.activeElement?.ariaLabel;
    const views = (...kinds: Block["kind"][]) =>
      blocks.filter(({ kind }) => kinds.includes(kind)).map((b) => this.block(b));
    const row = (controls: HTMLElement[]) => controls.length > 0 && h("div", "dk-controls", ...controls);
    this.refresh = refresh;
    fill(
      this.body,
      row(views("picker", "search")),
      ...views("text", "verbatim", "markdown", "table"),
      row(views("action")),
    );
    if (hadFocus)
      [...this.body.querySelectorAll<HTMLElement>("input, select")].find((e) => e.ariaLabel === hadFocus)?.focus();
  }

  /** Show this command's answer in place of the present one. */
  load(line: string): Promise<boolean> {
    return this.run(line, "");
  }

  private async run(line: string, refresh = this.refresh): Promise<boolean> {
    const mine = ++this.latest;
    this.remark.classList.remove("dk-error");
    this.remark.textContent = "Working…";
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
        input.onkeydown = (event) => {
          if (event.key === "Enter" && !event.isComposing) void this.load(`${block.line} ${input.value}`.trim());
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
