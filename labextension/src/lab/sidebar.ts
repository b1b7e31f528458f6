/** The right sidebar, which shows the chat of the notebook that is active. */

import { LabIcon } from "@jupyterlab/ui-components";
import { Widget } from "@lumino/widgets";
import { fill, h } from "../dom";
import type { Connection } from "./connection";
import type { NotebookChat } from "./mount";

export const agentIcon = new LabIcon({
  name: "diploid:agent",
  svgstr: `<svg xmlns="http://www.w3.org/2000/svg" width="16" viewBox="0 0 24 24"><path class="jp-icon3" fill="#616161"
    fill-rule="evenodd" d="M4 3h16a2 2 0 0 1 2 2v11a2 2 0 0 1-2 2H9l-5 4v-4a2 2 0 0 1-2-2V5a2 2 0 0 1 2-2z
    M9 8.5a2 2 0 1 0 0 4 2 2 0 0 0 0-4zM15 8.5a2 2 0 1 0 0 4 2 2 0 0 0 0-4z"/></svg>`,
});

export class Sidebar extends Widget {
  private chats = new WeakMap<Connection, NotebookChat>();
  private connection: Connection | null = null;

  constructor() {
    super();
    this.id = "diploid-panel";
    this.addClass("dk-sidebar");
    this.title.icon = agentIcon;
    this.title.caption = "Agent";
  }

  follow(connection: Connection | null): void {
    this.connection = connection;
    if (this.isVisible) void this.chat();
  }

  /** Mark the tab while a question waits out of sight. */
  set isAsking(isAsking: boolean) {
    this.title.className = isAsking ? "dk-asking" : "";
  }

  async chat(): Promise<NotebookChat | null> {
    const { NotebookChat } = await import("./mount");
    const connection = this.connection;
    if (!connection) {
      fill(this.node, h("div", "dk-root dk-empty", "Open a notebook to talk to an agent about it."));
      return null;
    }
    let chat = this.chats.get(connection);
    if (!chat) {
      const made = (chat = new NotebookChat(connection, () => this.isVisible && this.connection === connection));
      connection.panel.disposed.connect(() => made.dispose());
      this.chats.set(connection, made);
    }
    if (chat.node.parentNode !== this.node) fill(this.node, chat.node);
    chat.wake();
    return chat;
  }

  protected onAfterShow(): void {
    void this.chat();
  }

  protected onActivateRequest(): void {
    void this.chat().then((chat) => chat?.composer.focus());
  }
}
