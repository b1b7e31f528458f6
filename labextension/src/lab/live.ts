/** Shows `/panel`, `/status` and their like in a cell. The saved output is plain Markdown beside a little JSON. */

import type { IRenderMime } from "@jupyterlab/rendermime";
import { Widget } from "@lumino/widgets";
import { button, fill } from "../dom";
import type { Report } from "../protocol";
import { ReportView } from "../report";
import type { Connection } from "./connection";
import type { NotebookChat } from "./mount";

const MIME = "application/vnd.diploid.live+json";

class LiveOutput extends Widget implements IRenderMime.IRenderer {
  private chat: NotebookChat | null = null;
  private view: ReportView | null = null;

  constructor(
    private connection: Connection,
    openPanel: () => void,
  ) {
    super();
    this.addClass("dk-root");
    // A button such as Forget has its question asked in the panel.
    connection.asking.connect((_, isAsking) => isAsking && this.view?.isWorking && openPanel(), this);
  }

  async renderModel(model: IRenderMime.IMimeModel): Promise<void> {
    const data = model.data[MIME] as Partial<Report> & { panel?: boolean };
    const show = () => (data.panel ? this.showPanel() : this.showReport(data));
    // Opening a saved notebook must load nothing into its kernel.
    if (data.blocks || this.connection.isAcquainted) await show();
    else {
      const offer = button(data.panel ? "Open the chat panel" : `Show ${data.refresh}`, show);
      fill(this.node, offer);
      // After a reload, outputs are rendered before the kernel is in reach.
      void this.connection.panel.sessionContext.ready.then(() => {
        if (offer.parentNode && !this.isDisposed && this.connection.isAcquainted) return show();
      });
    }
  }

  dispose(): void {
    this.chat?.dispose();
    super.dispose();
  }

  private async showPanel(): Promise<void> {
    const { NotebookChat } = await import("./mount");
    this.chat?.dispose();
    this.chat = new NotebookChat(this.connection, () => true, { inCell: true });
    fill(this.node, this.chat.node);
    this.chat.wake();
  }

  private showReport({ refresh = "", blocks }: Partial<Report>): void {
    const view = (this.view = new ReportView(this.connection.link));
    view.node.dataset.lmSuppressShortcuts = "true";
    fill(this.node, view.node);
    if (blocks) view.show({ refresh, blocks });
    else void view.load(refresh);
  }
}

/** Not `safe`, so an untrusted notebook shows the Markdown, and none of its buttons can run a command. */
export function liveRenderer(connection: Connection, openPanel: () => void): IRenderMime.IRendererFactory {
  const createRenderer = () => new LiveOutput(connection, openPanel);
  return { safe: false, mimeTypes: [MIME], defaultRank: 0, createRenderer };
}
