/** Which kernel process has been greeted. It listens even while it is busy, to any tab, and after a reload. */

import { PageConfig } from "@jupyterlab/coreutils";
import type { NotebookPanel } from "@jupyterlab/notebook";
import type { KernelMessage } from "@jupyterlab/services";

export class Acquaintance {
  private process = ""; // as it signs its messages; a kernel's id outlives a restart

  constructor(private panel: NotebookPanel) {}

  get exists(): boolean {
    if (this.process) return true;
    const [kernel, process = ""] = localStorage.getItem(this.key)?.split(" ") ?? [];
    if (kernel === this.kernelId) this.process = process;
    return !!this.process;
  }

  make(reply: KernelMessage.IMessage): void {
    this.process = reply.header.session;
    localStorage.setItem(this.key, `${this.kernelId} ${this.process}`);
  }

  /** Only the tab that restarts a kernel is told so. */
  isEndedBy({ header, parent_header }: KernelMessage.IMessage): boolean {
    const isFromKernel = header.msg_type === "status" && "msg_id" in parent_header;
    return isFromKernel && !!this.process && header.session !== this.process;
  }

  end(): void {
    if (this.process && localStorage.getItem(this.key)?.endsWith(this.process)) localStorage.removeItem(this.key);
    this.process = "";
  }

  private get kernelId(): string {
    return this.panel.sessionContext.session?.kernel?.id ?? "";
  }

  private get key(): string {
    return `diploid-kernel:${PageConfig.getBaseUrl()}${this.panel.context.path}`;
  }
}
