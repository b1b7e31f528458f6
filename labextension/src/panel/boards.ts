/** Plugins' states and background work, each folded to one line. They stay as the user has folded them. */

import { h } from "../dom";
import type { Link } from "../link";
import type { State } from "../protocol";
import { ReportView } from "../report";

export class Boards {
  readonly node = h("div", "dk-boards");
  private shown = new Map<string, { node: HTMLElement; note: HTMLElement; view: ReportView; json: string }>();

  constructor(private link: Link) {}

  show(boards: State["boards"]): void {
    for (const [name, { node }] of this.shown) {
      if (boards.some((board) => board.name === name)) continue;
      node.remove();
      this.shown.delete(name);
    }
    for (const { name, note, report } of boards) {
      const [board, json] = [this.shown.get(name) ?? this.add(name), JSON.stringify(report)];
      board.note.textContent = note;
      if (board.json !== json) board.view.show(report);
      board.json = json;
    }
  }

  private add(name: string) {
    const [view, note] = [new ReportView(this.link, { isKeptUp: true }), h("span", "dk-quiet")];
    const node = h("details", "", h("summary", "", name, " ", note), view.node);
    const board = { node, note, view, json: "" };
    this.node.append(node);
    this.shown.set(name, board);
    return board;
  }
}
