/** Calls to the kernel and updates from it, over whichever channel the host has. */

import type { Calls, Problem, Update } from "./protocol";

/** An answer may bring with it the update that is due. */
export type Incoming = Update | { call: string; result?: unknown; error?: Problem; update?: Update | null };

export class Failure extends Error {
  constructor(readonly problem: Problem) {
    super(problem.text);
  }
}

export function problemOf(error: unknown): Problem {
  return error instanceof Failure ? error.problem : { text: String((error as Error)?.message ?? error), actions: [] };
}

export function newId(): string {
  return Array.from(crypto.getRandomValues(new Uint32Array(2)), (part) => part.toString(16)).join("");
}

export class Link {
  readonly listeners = new Set<(update: Update) => void>();
  private pending = new Map<string, { resolve: (result: never) => void; reject: (error: Error) => void }>();

  constructor(private transmit: (message: { call: string; action: string }) => void | Promise<void>) {}

  call<Name extends keyof Calls>(action: Name, given: Calls[Name][0]): Promise<Calls[Name][1]> {
    const message = { call: newId(), action, arguments: given };
    return new Promise<never>((resolve, reject) => {
      this.pending.set(message.call, { resolve, reject });
      (async () => this.transmit(message))().catch(reject);
    }).finally(() => this.pending.delete(message.call));
  }

  receive(message: Incoming): void {
    if ("serial" in message) return this.listeners.forEach((listener) => listener(message));
    const caller = this.pending.get(message.call);
    if (message.error) caller?.reject(new Failure(message.error));
    else caller?.resolve(message.result as never);
    if (message.update) this.receive(message.update);
  }

  /** No answer will come to the calls made so far. */
  abandon(reason: string): void {
    this.pending.forEach(({ reject }) => reject(new Error(reason)));
  }
}

/** What the panel needs from the page around it. */
export interface Host {
  link: Link;
  /** Names the notebook, so that its unsent text survives a reload. */
  key: string;
  /** Only our JupyterLab extension can reach the cells. */
  notebook?: { page: string; insert(source: string): void; hasCell(id: string): boolean };
}
