/** The cells and their recordings as the notebook was opened, in pieces that the server lets through. */

import type { NotebookPanel } from "@jupyterlab/notebook";
import { cellsOf, outputsOf } from "./cells";

const RECORDING = "application/vnd.diploid.recording+json";
export const LARGEST = 8_000_000; // bytes; the server hangs up on a message over 10 MB

export interface Seen {
  id: string;
  source: string;
  recordings: unknown[];
}

export function seenIn(panel: NotebookPanel): Seen[] {
  const code = cellsOf(panel).filter((cell) => cell.type === "code");
  return code.map((cell) => {
    const source = cell.sharedModel.getSource();
    const bundles = source.includes("%agent") ? outputsOf(cell).map((output) => output.data) : [];
    return {
      id: cell.id,
      source,
      recordings: bundles.flatMap((data) => (data as Record<string, unknown>)?.[RECORDING] ?? []),
    };
  });
}

export function size(value: object): number {
  return new TextEncoder().encode(JSON.stringify(value)).length;
}

/** At least one. A cell that fits in none is left to the file. */
export function inBatches(seen: Seen[]): Seen[][] {
  const batches: Seen[][] = [[]];
  let total = 0;
  for (const cell of seen) {
    const bytes = size(cell);
    if (bytes > LARGEST) continue;
    if ((total += bytes) > LARGEST) [total] = [bytes, batches.push([])];
    batches.at(-1)!.push(cell);
  }
  return batches;
}
