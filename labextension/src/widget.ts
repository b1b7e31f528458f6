/** The panel as an anywidget module, which speaks through the widget's own comm. */

import { type Incoming, Link } from "./link";
import { Panel } from "./panel/panel";

interface Model {
  send(message: object): void;
  on(event: "msg:custom", listener: (message: { json: string }) => void): void;
  off(event: "msg:custom", listener: (message: { json: string }) => void): void;
}

function render({ model, el }: { model: Model; el: HTMLElement }): () => void {
  const link = new Link((message) => model.send(message));
  const receive = ({ json }: { json: string }) => link.receive(JSON.parse(json) as Incoming);
  model.on("msg:custom", receive);
  const panel = new Panel({ link, key: location.pathname }, { inCell: true });
  el.append(panel.node);
  void panel.open();
  return () => {
    model.off("msg:custom", receive);
    panel.dispose();
  };
}

export default { render };
