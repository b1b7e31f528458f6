/** A panel that stays connected to a notebook's kernel. This module is fetched when the first one opens. */

import { Signal } from "@lumino/signaling";
import { Panel } from "../panel/panel";
import type { Connection } from "./connection";

export class NotebookChat extends Panel {
  private isStale = true;

  /** `isInSight` keeps a hidden panel from loading anything into a restarted kernel. */
  constructor(
    connection: Connection,
    private isInSight: () => boolean,
    options?: { inCell: boolean },
  ) {
    super(connection.host, options);
    connection.renewed.connect(() => ((this.isStale = true), this.wake()), this);
    connection.delayed.connect((_, reason) => this.cutOff(reason), this);
    connection.panel.model?.cells.changed.connect(() => this.log.cellsChanged(), this);
  }

  wake(): void {
    if ((!this.isStale && this.isOpen) || !this.isInSight()) return;
    this.isStale = false;
    void this.open();
  }

  dispose(): void {
    Signal.disconnectReceiver(this);
    super.dispose();
  }
}
