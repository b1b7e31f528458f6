/** What we add to cells: Markdown colours and wrapped lines in a prompt, and a button on errors and plots. */

import type { Cell, CodeCell } from "@jupyterlab/cells";
import type { Notebook, NotebookPanel } from "@jupyterlab/notebook";
import { button } from "../dom";
import { printed } from "./cells";

export interface Topic {
  question: string;
  quote?: string;
  image?: Blob;
}

const MARKDOWN = "text/x-ipythongfm";

export function decorate(panel: NotebookPanel, ask: (topic: Topic) => unknown): void {
  const known = new WeakSet<Cell>();
  const adopt = () => {
    for (const cell of panel.content.widgets) {
      if (known.has(cell) || cell.model.type !== "code") continue;
      known.add(cell);
      showPromptsAsProse(cell, panel.content);
      offerQuestions(cell as CodeCell, ask);
    }
  };
  panel.model?.cells.changed.connect(() => queueMicrotask(adopt)); // once their widgets exist
  adopt();
}

function showPromptsAsProse(cell: Cell, notebook: Notebook): void {
  const { model } = cell;
  const choose = () => {
    if (cell.isDisposed) return;
    const isPrompt = /^\s*%%agent\b/.test(model.sharedModel.getSource());
    if (isPrompt === (model.mimeType === MARKDOWN)) return;
    model.mimeType = isPrompt ? MARKDOWN : notebook.codeMimetype;
    cell.updateEditorConfig({ lineWrap: isPrompt || !!notebook.editorConfig.code.lineWrap });
  };
  model.sharedModel.changed.connect((_, change) => change.sourceChange && choose());
  model.mimeTypeChanged.connect(() => queueMicrotask(choose)); // the notebook sets it when a kernel starts
  choose();
}

function offerQuestions(cell: CodeCell, ask: (topic: Topic) => unknown): void {
  const topicAt = (index: number): (() => Topic) | null => {
    const output = cell.model.outputs.get(index);
    const quote = () => `\`\`\`python\n${cell.model.sharedModel.getSource()}\n\`\`\``;
    if (output?.type === "error") {
      return () => ({ question: "Why did this fail?", quote: `${quote()}\n${printed(cell.model)}` });
    }
    const mime = ["image/png", "image/jpeg", "image/svg+xml"].find((each) => output?.data[each]);
    if (!mime) return null;
    return () => {
      const data = output.data[mime] as string;
      const bytes = mime.includes("svg") ? data : Uint8Array.from(atob(data), (letter) => letter.charCodeAt(0));
      return { question: "What does this plot show?", image: new Blob([bytes], { type: mime }) };
    };
  };
  let isDue = false;
  const update = () => {
    isDue = false;
    if (cell.isDisposed) return;
    cell.outputArea.widgets.forEach(({ node }, index) => {
      const topic = index < cell.model.outputs.length && topicAt(index);
      node.querySelector(":scope > .dk-ask")?.remove();
      if (topic) node.append(button("Ask the agent", () => ask(topic()), "dk-root dk-ask"));
    });
  };
  const soon = () => isDue || ((isDue = true), setTimeout(update, 100));
  cell.model.outputs.changed.connect(soon);
  cell.outputArea.outputLengthChanged.connect(soon);
  if (cell.model.outputs.length) soon();
}
