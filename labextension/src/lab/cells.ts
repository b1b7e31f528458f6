/** Reads and changes a notebook's cells for the kernel. */

import { Notification } from "@jupyterlab/apputils";
import type { ICellModel, ICodeCellModel } from "@jupyterlab/cells";
import type { IOutput } from "@jupyterlab/nbformat";
import type { NotebookPanel } from "@jupyterlab/notebook";

export interface Insertion {
  cell: { id?: string; cell_type: "code" | "markdown"; source: string; outputs?: IOutput[] };
  /** It goes below the lowest of these, or else at the end. */
  below?: string[];
  atTop?: boolean;
  needsMagic?: boolean;
}

const LOAD = "%load_ext diploid_kernel";
const TEXT_LIMIT = 60_000;

export function cellsOf(panel: NotebookPanel): ICellModel[] {
  return [...(panel.model?.cells ?? [])];
}

export function outputsOf(cell: ICellModel): IOutput[] {
  return cell.type === "code" ? (cell as ICodeCellModel).outputs.toJSON() : [];
}

/** In the file's format, with the text of the outputs at these positions. */
export function read(panel: NotebookPanel, { outputs }: { outputs: number[] }): object {
  const cells = cellsOf(panel).map((cell, index, all) => ({
    id: cell.id,
    cell_type: cell.type,
    source: cell.sharedModel.getSource(),
    outputs: outputs.includes(index + 1) || outputs.includes(index - all.length) ? [{ text: printed(cell) }] : [],
  }));
  return { cells };
}

export function printed(cell: ICellModel): string {
  const texts = outputsOf(cell).map((output) => {
    const data = (output.data ?? {}) as Record<string, string | string[]>;
    const text = (output.text as string | string[] | undefined) ?? data["text/markdown"] ?? data["text/plain"] ?? "";
    return (output.traceback as string[] | undefined)?.join("\n") ?? [text].flat().join("");
  });
  const text = texts.join("\n").replace(/\x1b\[[0-?]*[ -/]*[@-~]/g, "");
  return text.length > TEXT_LIMIT ? `${text.slice(0, TEXT_LIMIT / 2)}\n…\n${text.slice(-TEXT_LIMIT / 2)}` : text;
}

export function insert(panel: NotebookPanel, { cell, below = [], atTop, needsMagic }: Insertion): { position: number } {
  if (panel.model!.readOnly) throw new Error("The notebook is read-only.");
  const cells = cellsOf(panel);
  const anchor = cells.findLastIndex(({ id }) => below.includes(id));
  const last = anchor < 0 ? cells.findLastIndex((each) => each.sharedModel.getSource().trim()) : anchor;
  const index = atTop ? 0 : last + 1;
  const isLoaded = cells
    .slice(0, index)
    .some((each) => /^\s*%(re)?load_ext\s+diploid_kernel/m.test(each.sharedModel.getSource()));
  const added = [...(needsMagic && !isLoaded ? [{ cell_type: "code" as const, source: LOAD }] : []), cell];
  // Trusted as fresh outputs are: the kernel has made them safe.
  const metadata = (kind: string) => (kind === "code" ? { trusted: true } : {});
  panel.model!.sharedModel.insertCells(
    index,
    added.map((each) => ({ ...each, metadata: metadata(each.cell_type) })),
  );
  void panel.content.scrollToItem(index + added.length - 1).catch(() => {});
  return { position: index + added.length };
}

export function edit(panel: NotebookPanel, { id, before, after }: Record<"id" | "before" | "after", string>): object {
  const index = replace(panel, id, before, after);
  const undo = () => {
    try {
      replace(panel, id, after, before);
    } catch (error) {
      Notification.warning((error as Error).message, { autoClose: 5000 });
    }
  };
  Notification.info(`The agent has edited cell ${index + 1}.`, {
    autoClose: 10_000,
    actions: [{ label: "Undo", callback: undo }],
  });
  return {};
}

function replace(panel: NotebookPanel, id: string, before: string, after: string): number {
  const index = cellsOf(panel).findIndex((cell) => cell.id === id);
  const cell = cellsOf(panel)[index];
  if (cell?.sharedModel.getSource() !== before) throw new Error("The cell has changed since, so it is left as it is.");
  if (panel.model!.readOnly || cell.getMetadata("editable") === false) throw new Error("The cell is read-only.");
  cell.sharedModel.updateSource(0, before.length, after);
  void panel.content.scrollToItem(index).catch(() => {});
  return index;
}
