/** One notebook's line to its kernel. diploid_kernel/notebook/page.py is the other end. */

import { PageConfig } from "@jupyterlab/coreutils";
import type { NotebookPanel } from "@jupyterlab/notebook";
import { type Kernel, KernelMessage } from "@jupyterlab/services";
import { Signal } from "@lumino/signaling";
import { type Host, type Incoming, Link, newId } from "../link";
import { Acquaintance } from "./acquaintance";
import * as cells from "./cells";
import { inBatches, LARGEST, type Seen, seenIn, size } from "./recordings";

const GREETING = "__import__('importlib').import_module('diploid_kernel.notebook.page').greet()";
const MOST_IDS = 50;
const HEAD_START = 1500; // milliseconds, for the tab that is in use

interface Request {
  request: string;
  action: "hello" | "cells" | "insert" | "edit";
  page: string;
  preferred: string;
  arguments: never;
}

export class Connection {
  readonly link = new Link((message) => this.call(message));
  readonly host: Host;
  /** The kernel is another, is in reach again, or has loaded us anew. */
  readonly renewed = new Signal<this, void>(this);
  /** Why there is no answer for now. */
  readonly delayed = new Signal<this, string>(this);
  /** Whether a question waits for the user. */
  readonly asking = new Signal<this, boolean>(this);
  private page = newId();
  private acquaintance: Acquaintance;
  private seenAtOpening: Seen[] = [];
  private greeting: Promise<void> | null = null;
  private isHeard = false;

  constructor(readonly panel: NotebookPanel) {
    this.acquaintance = new Acquaintance(panel);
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
    void panel.context.ready.then(() => (this.seenAtOpening = seenIn(panel)));
    panel.context.pathChanged.connect(() => this.greeting && this.greet({ again: true }), this);
    session.iopubMessage.connect((_, message) => this.receive(message), this);
    session.kernelChanged.connect(() => this.renew("The kernel has changed."), this);
    session.connectionStatusChanged.connect((_, status) => status === "connected" && this.renewed.emit(), this);
    session.statusChanged.connect((_, status) => {
      if (!["restarting", "autorestarting", "dead"].includes(status)) return;
      this.renew(status === "dead" ? "The kernel has stopped." : "The kernel has restarted.");
    }, this);
    panel.disposed.connect(() => Signal.disconnectReceiver(this));
  }

  get isAcquainted(): boolean {
    return !!this.kernel && this.acquaintance.exists;
  }

  /** Tell the kernel about the notebook, in line with the cells that have been sent so far. */
  greet({ again = false } = {}): void {
    if (!this.kernel || (this.greeting && !again)) return;
    const sent = Promise.all(inBatches(this.isHeard ? [] : this.seenAtOpening).map((batch) => this.introduce(batch)));
    const mine = (this.greeting = sent.then(() => void (this.isHeard = true)));
    mine.catch(() => this.greeting === mine && (this.greeting = null));
  }

  /** Of several tabs that show the notebook, this is the one whose cells the agent is to read and change. */
  claim(): void {
    const say = () => this.isAcquainted && this.send({ claim: this.page });
    if (this.isAcquainted) say();
    else this.greeting?.then(say, () => {});
  }

  private get kernel(): Kernel.IKernelConnection | null {
    return this.panel.sessionContext.session?.kernel ?? null;
  }

  private async introduce(seen: Seen[]): Promise<void> {
    const { context } = this.panel;
    const diploid = { root: PageConfig.getOption("serverRoot"), path: context.localPath, cells: seen };
    const request = { code: GREETING, silent: true, stop_on_error: false };
    const reply = await this.kernel!.requestExecute(request, true, { diploid } as never).done;
    const { content } = reply;
    if (content.status === "ok") return this.acquaintance.make(reply);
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
      claim: ["send", "resend", "answer"].includes(message.action) ? this.page : "",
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

  private receive(received: KernelMessage.IMessage): void {
    if (this.acquaintance.isEndedBy(received)) return this.renew("The kernel has restarted.");
    if ((received.header.msg_type as string) !== "diploid") return;
    const message = received.content as unknown as Incoming | Request | { asking: boolean } | { reloaded: true };
    if ("reloaded" in message) return this.renewed.emit();
    if ("asking" in message) return this.asking.emit(message.asking);
    if (!("request" in message)) return this.link.receive(message);
    if ([this.page, ""].includes(message.page || message.preferred)) this.serve(message);
    else if (!message.page) setTimeout(() => this.kernel && this.serve(message), HEAD_START); // it may be closed
  }

  private serve(message: Request): void {
    const act = { hello: () => ({}), cells: cells.read, insert: cells.insert, edit: cells.edit }[message.action];
    try {
      this.send({ request: message.request, page: this.page, ...act(this.panel, message.arguments) });
    } catch (error) {
      this.send({ request: message.request, error: (error as Error).message });
    }
  }

  private renew(reason: string): void {
    [this.greeting, this.isHeard] = [null, false];
    this.acquaintance.end();
    this.link.abandon(reason);
    this.asking.emit(false);
    this.renewed.emit();
  }

  private insertBelowActive(source: string): void {
    const { content } = this.panel;
    const below = content.activeCell ? [content.activeCell.model.id] : [];
    content.activeCellIndex = cells.insert(this.panel, { cell: { cell_type: "code", source }, below }).position - 1;
  }
}
