/** The right sidebar, which shows the chat of the notebook that is active. */

import { LabIcon } from "@jupyterlab/ui-components";
import { Widget } from "@lumino/widgets";
import { button, fill, h } from "../dom";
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
  private asking = new Set<Connection>();
  private elsewhere = h("div", "dk-root dk-elsewhere");
  private body = h("div", "dk-sidebar-body");

  constructor(private goTo: (notebook: Widget) => void) {
    super();
    this.node.append(this.elsewhere, this.body);
    this.id = "diploid-panel";
    this.addClass("dk-sidebar");
    this.title.icon = agentIcon;
    this.title.caption = "Agent";
  }

  follow(connection: Connection | null): void {
    this.connection = connection;
    this.showAsking();
    if (this.isVisible) void this.chat();
  }

  noteAsking(connection: Connection, isAsking: boolean): void {
    this.asking[isAsking ? "add" : "delete"](connection);
    this.showAsking();
  }

  async chat(): Promise<NotebookChat | null> {
    const { NotebookChat } = await import("./mount");
    const connection = this.connection;
    if (!connection) {
      fill(this.body, h("div", "dk-root dk-empty", "Open a notebook to talk to an agent about it."));
      return null;
    }
    let chat = this.chats.get(connection);
    if (!chat) {
      const made = (chat = new NotebookChat(connection, () => this.isVisible && this.connection === connection));
      connection.panel.disposed.connect(() => made.dispose());
      this.chats.set(connection, made);
    }
    if (chat.node.parentNode !== this.body) fill(this.body, chat.node);
    chat.wake();
    return chat;
  }

  protected onAfterShow(): void {
    void this.chat();
  }

  protected onActivateRequest(): void {
    void this.chat().then((chat) => chat?.composer.focus());
  }

  /** A question may wait out of sight: behind the closed sidebar, or in another notebook. */
  private showAsking(): void {
    this.title.className = this.asking.size ? "dk-asking" : "";
    const others = [...this.asking].filter((each) => each !== this.connection).map(({ panel }) => panel);
    fill(
      this.elsewhere,
      ...others.map((panel) => button(`${panel.title.label} waits for your answer`, () => this.goTo(panel))),
    );
  }
}
