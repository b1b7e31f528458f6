/** One notebook's line to its kernel. diploid_kernel/notebook/page.py is the other end. */

import { PageConfig } from "@jupyterlab/coreutils";
import type { NotebookPanel } from "@jupyterlab/notebook";
import { type Kernel, KernelMessage } from "@jupyterlab/services";
import { Signal } from "@lumino/signaling";
import { type Host, type Incoming, Link, newId } from "../link";
import * as cells from "./cells";

const RECORDING = "application/vnd.diploid.recording+json";
const GREETING = "__import__('importlib').import_module('diploid_kernel.notebook.page').greet()";
const LARGEST = 8_000_000; // bytes; the server hangs up on a message over 10 MB
const MOST_IDS = 50;

interface Request {
  request: string;
  action: "hello" | "cells" | "insert" | "edit";
  page: string;
  arguments: never;
}

interface Seen {
  id: string;
  source: string;
  recordings: unknown[];
}

export class Connection {
  readonly link = new Link((message) => this.call(message));
  readonly host: Host;
  /** The kernel is another, or is in reach again. */
  readonly renewed = new Signal<this, void>(this);
  /** Why there is no answer for now. */
  readonly delayed = new Signal<this, string>(this);
  /** Whether a question waits for the user. */
  readonly asking = new Signal<this, boolean>(this);
  private page = newId();
  private seenAtOpening: Seen[] = [];
  private greeting: Promise<void> | null = null;
  private isHeard = false;

  constructor(readonly panel: NotebookPanel) {
    this.host = {
      link: this.link,
      get key() {
        return panel.context.path;
      },
      notebook: {
        page: this.page,
        insert: (source) => this.insertBelowActive(source),
        hasCell: (id) => cells.cellsOf(panel).some((cell) => cell.id === id),
      },
    };
    const session = panel.sessionContext;
    void panel.context.ready.then(() => (this.seenAtOpening = this.seen()));
    panel.context.pathChanged.connect(() => this.greeting && this.greet({ again: true }), this);
    session.iopubMessage.connect((_, message) => this.receive(message), this);
    session.kernelChanged.connect(() => this.renew("The kernel has changed."), this);
    session.connectionStatusChanged.connect((_, status) => status === "connected" && this.renewed.emit(), this);
    session.statusChanged.connect((_, status) => {
      if (!["restarting", "autorestarting", "dead"].includes(status)) return;
      if (this.kernel) sessionStorage.removeItem(this.memo);
      this.renew(status === "dead" ? "The kernel has stopped." : "The kernel has restarted.");
    }, this);
    panel.disposed.connect(() => Signal.disconnectReceiver(this));
  }

  /** Whether this kernel has heard from this tab, perhaps before a reload. It then listens even while it is busy. */
  get isAcquainted(): boolean {
    return !!this.kernel && !!sessionStorage.getItem(this.memo);
  }

  /** Tell the kernel about the notebook, in line with the cells that have been sent so far. */
  greet({ again = false } = {}): void {
    if (!this.kernel || (this.greeting && !again)) return;
    const sent = Promise.all(inBatches(this.isHeard ? [] : this.seenAtOpening).map((batch) => this.introduce(batch)));
    const mine = (this.greeting = sent.then(() => {
      this.isHeard = true;
      sessionStorage.setItem(this.memo, "yes");
    }));
    mine.catch(() => this.greeting === mine && (this.greeting = null));
  }

  private get kernel(): Kernel.IKernelConnection | null {
    return this.panel.sessionContext.session?.kernel ?? null;
  }

  private get memo(): string {
    return `diploid-kernel:${this.kernel?.id}`;
  }

  private seen(): Seen[] {
    const code = cells.cellsOf(this.panel).filter((cell) => cell.type === "code");
    return code.map((cell) => {
      const source = cell.sharedModel.getSource();
      const bundles = source.includes("%agent") ? cells.outputsOf(cell).map((output) => output.data) : [];
      return {
        id: cell.id,
        source,
        recordings: bundles.flatMap((data) => (data as Record<string, unknown>)?.[RECORDING] ?? []),
      };
    });
  }

  private async introduce(seen: Seen[]): Promise<void> {
    const { context } = this.panel;
    const diploid = { root: PageConfig.getOption("serverRoot"), path: context.localPath, cells: seen };
    const request = { code: GREETING, silent: true, stop_on_error: false };
    const { content } = await this.kernel!.requestExecute(request, true, { diploid } as never).done;
    if (content.status === "ok") return;
    if (content.status !== "error") return this.introduce(seen); // it was behind a cell that failed
    const { ename, evalue } = content;
    throw new Error(
      ename === "ModuleNotFoundError" && evalue?.includes("diploid_kernel")
        ? "This kernel's Python does not have diploid-kernel. Install it there with %pip, or choose another kernel."
        : `The kernel cannot load diploid-kernel: ${ename}: ${evalue}`,
    );
  }

  private async call(message: { call: string; action: string }): Promise<void> {
    await this.panel.context.ready;
    if (!this.isAcquainted) await this.becomeAcquainted();
    const ids = cells.cellsOf(this.panel).map(({ id }) => id);
    this.send({
      ...message,
      cells: ["open", "send", "command"].includes(message.action) ? ids.slice(0, MOST_IDS) : [],
    });
  }

  private async becomeAcquainted(): Promise<void> {
    const session = this.panel.sessionContext;
    await session.ready;
    if (!this.kernel || this.kernel.status === "dead")
      throw new Error("This notebook has no running kernel. Start one.");
    const slow = setTimeout(() => this.delayed.emit("The kernel is busy. The panel connects when it is free."), 1500);
    try {
      const language = (await this.kernel.spec)?.language ?? "python";
      if (language.toLowerCase() !== "python")
        throw new Error(`The agent needs a Python kernel, and this one runs ${language}.`);
      this.greet();
      await this.greeting;
    } finally {
      clearTimeout(slow);
    }
  }

  private send(content: object): void {
    const kernel = this.kernel!;
    if (size(content) > LARGEST) throw new Error("That is too large to send to the kernel: the limit is 8 MB.");
    const options = { msgType: "diploid", channel: "control", session: kernel.clientId, content };
    kernel
      .sendControlMessage(KernelMessage.createMessage<KernelMessage.IDebugRequestMsg>(options as never), false)
      .dispose();
  }

  private receive({ header, content }: KernelMessage.IMessage): void {
    if ((header.msg_type as string) !== "diploid") return;
    const message = content as unknown as Incoming | Request | { asking: boolean };
    if ("asking" in message) return this.asking.emit(message.asking);
    if (!("request" in message)) return this.link.receive(message);
    if (message.page && message.page !== this.page) return;
    const act = { hello: () => ({}), cells: cells.read, insert: cells.insert, edit: cells.edit }[message.action];
    try {
      this.send({ request: message.request, page: this.page, ...act(this.panel, message.arguments) });
    } catch (error) {
      this.send({ request: message.request, error: (error as Error).message });
    }
  }

  private renew(reason: string): void {
    [this.greeting, this.isHeard] = [null, false];
    this.link.abandon(reason);
    this.renewed.emit();
  }

  private insertBelowActive(source: string): void {
    const { content } = this.panel;
    const below = content.activeCell ? [content.activeCell.model.id] : [];
    content.activeCellIndex = cells.insert(this.panel, { cell: { cell_type: "code", source }, below }).position - 1;
  }
}

function size(value: object): number {
  return new Blob([JSON.stringify(value)]).size;
}

/** At least one. A cell that fits in none is left to the file. */
function inBatches(seen: Seen[]): Seen[][] {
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
