/** The extension for JupyterLab 4 and Notebook 7. */

import { ILayoutRestorer, type JupyterFrontEnd, type JupyterFrontEndPlugin } from "@jupyterlab/application";
import { ICommandPalette } from "@jupyterlab/apputils";
import { INotebookTracker, NotebookActions, type NotebookPanel } from "@jupyterlab/notebook";
import { Connection } from "./connection";
import { decorate, type Topic } from "./decorations";
import { liveRenderer } from "./live";
import { agentIcon, Sidebar } from "./sidebar";

const OPEN = "diploid:open-panel";
const LOADS_US = /(load_ext|import|from)\s+diploid_kernel/;

function activate(
  app: JupyterFrontEnd,
  notebooks: INotebookTracker,
  palette: ICommandPalette | null,
  restorer: ILayoutRestorer | null,
): void {
  const connections = new WeakMap<object, Connection>();
  const sidebar = new Sidebar((panel) => app.shell.activateById(panel.id));
  const follow = (panel: NotebookPanel | null) => sidebar.follow((panel && connections.get(panel)) ?? null);
  const open = () => app.shell.activateById(sidebar.id);
  app.shell.add(sidebar, "right", { rank: 50 });
  restorer?.add(sidebar, sidebar.id);
  app.commands.addCommand(OPEN, {
    label: "Open the Agent Panel",
    caption: "Talk to an agent about this notebook",
    icon: agentIcon,
    describedBy: { args: { type: "object", properties: { toggle: { type: "boolean" } } } },
    execute: ({ toggle }) => {
      const notebook = toggle && sidebar.node.contains(document.activeElement) && notebooks.currentWidget;
      app.shell.activateById((notebook || sidebar).id);
    },
  });
  palette?.addItem({ command: OPEN, category: "Agent" });

  async function ask(panel: NotebookPanel, { question, quote, image }: Topic): Promise<void> {
    follow(panel);
    open();
    const composer = (await sidebar.chat())?.composer;
    composer?.put({ quote });
    await composer?.addImages(image ? [image] : []);
    composer?.suggest(question);
  }

  async function recoverQuestions(connection: Connection): Promise<void> {
    await connection.panel.sessionContext.ready;
    if (!connection.isAcquainted || !(await connection.link.call("back", {}))) return;
    sidebar.noteAsking(connection, true);
    await app.restored;
    if (notebooks.currentWidget === connection.panel) open();
  }

  // A widget extension runs before the notebook's outputs are rendered.
  app.docRegistry.addWidgetExtension("Notebook", {
    createNew(panel: NotebookPanel) {
      const connection = new Connection(panel);
      connections.set(panel, connection);
      panel.content.rendermime.addFactory(liveRenderer(connection, open));
      connection.asking.connect((_, isAsking) => sidebar.noteAsking(connection, isAsking));
      panel.disposed.connect(() => sidebar.noteAsking(connection, false));
      void panel.context.ready.then(() => decorate(panel, (topic) => ask(panel, topic)));
      recoverQuestions(connection).catch(console.warn);
    },
  });
  notebooks.currentChanged.connect((_, panel) => follow(panel));

  // This comes just before the cell is sent. A notebook that does not use us never hears from us.
  NotebookActions.executionScheduled.connect((_, { notebook, cell }) => {
    const source = cell.model.sharedModel.getSource();
    const connection = notebook.parent && connections.get(notebook.parent);
    if (LOADS_US.test(source) || source.includes("%agent")) connection?.greet({ again: LOADS_US.test(source) });
    connection?.claim();
  });
}

const plugin: JupyterFrontEndPlugin<void> = {
  id: "diploid-kernel:plugin",
  description: "A chat panel that shares the notebook's kernel",
  autoStart: true,
  requires: [INotebookTracker],
  optional: [ICommandPalette, ILayoutRestorer],
  activate,
};

export default plugin;
