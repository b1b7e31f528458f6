/** The chat panel: it shows the kernel's state, and holds none of its own but the text being typed. */

import { type Child, fill, h, icon, iconButton, set } from "../dom";
import { type Host, newId, problemOf } from "../link";
import { codeAround } from "../markdown/view";
import type { Calls, Problem, State, Update } from "../protocol";
import { pickerView, ReportView } from "../report";
import { approvalBar, meterView, problemView, queuedView } from "./bars";
import { Boards } from "./boards";
import { Composer } from "./composer";
import { Log } from "./log";

const INTRODUCTION =
  "Ask about this notebook's variables, cells and files. Cells with %agent share this conversation, and /help lists the commands.";

export class Panel {
  readonly node: HTMLElement;
  readonly composer: Composer;
  readonly log: Log;
  private slots = {
    session: h("div", "dk-session"),
    sheet: h("section", "dk-bar dk-sheet"),
    problem: set(h("div", "dk-bar dk-trouble"), { role: "alert" }),
    remark: set(h("div", "dk-bar dk-remark"), { role: "alert" }),
    questions: h("div", "dk-questions"),
    queue: set(h("ul", "dk-queue"), { "aria-label": "Queue" }),
    status: set(h("span", "dk-status"), { role: "status" }),
    meter: h("span", "dk-meter"),
  };
  private boards: Boards;
  private announcer = set(h("div", "dk-unseen"), { "aria-live": "polite" });
  private serial = 0;
  private early: Update[] | null = []; // what arrives before the state that it builds on
  private openings = 0;
  private shownQuestion = "";

  constructor(
    private host: Host,
    { inCell = false } = {},
  ) {
    this.composer = new Composer(host, {
      send: async (message) => (
        this.log.follow(),
        (await this.call("send", { id: newId(), ...message })) !== undefined
      ),
      stop: () => this.call("stop", {}),
      complain: (error) => this.remark(problemOf(error)),
    });
    this.boards = new Boards(host.link);
    this.log = new Log(
      {
        quote: (quote) => this.composer.put({ quote }),
        keep: async (turn) => this.tell(await this.call("keep", { turn, page: host.notebook?.page ?? "" })),
        goOn: () => this.run("/continue"),
        hasCell: (id) => host.notebook?.hasCell(id) ?? true,
      },
      (before) => this.call("earlier", { before }),
    );
    const { session, sheet, problem, remark, questions, queue, status, meter } = this.slots;
    const tools = [
      iconButton("add", "New session", () => this.run("/new")),
      iconButton("branch", "Branch from here", () => this.run("/branch")),
      iconButton("memory", "Memory", () => this.type("/memory")),
    ];
    this.node = h(
      "div",
      `dk-panel dk-root${inCell ? " dk-in-cell" : ""}`,
      h("div", "dk-toolbar", session, ...tools),
      ...[this.boards.node, this.log.node, sheet, problem, remark, questions, queue, this.composer.node],
      h("div", "dk-foot dk-quiet", status, meter),
      this.announcer,
    );
    set(this.node, { role: "region", "aria-label": "Agent chat" });
    if (inCell) this.node.dataset.lmSuppressShortcuts = "true"; // or Shift+Enter would run the cell
    this.node.addEventListener("click", ({ target }) => void this.onCodeButton(target as Element));
    this.acceptDrops();
    host.link.listeners.add(this.receive);
  }

  get isOpen(): boolean {
    return !this.early;
  }

  /** Fetch everything, at the start or after a break. */
  async open(): Promise<void> {
    const mine = ++this.openings;
    this.early = [];
    this.show({ status: "connecting…" });
    try {
      const snapshot = await this.host.link.call("open", {});
      if (mine !== this.openings) return;
      const early = this.early;
      [this.early, this.serial] = [null, snapshot.serial - 1];
      this.remark(null);
      [snapshot, ...early].forEach(this.receive);
    } catch (error) {
      if (mine === this.openings) this.cutOff(problemOf(error).text);
    }
  }

  /** The kernel is out of reach, for this reason. */
  cutOff(reason: string): void {
    this.show({ busy: false, status: "", questions: [], problem: null });
    this.remark({ text: reason, actions: [] });
  }

  dispose(): void {
    this.host.link.listeners.delete(this.receive);
    this.log.dispose();
  }

  private receive = (update: Update): void => {
    if (this.early) return void this.early.push(update);
    if (update.serial <= this.serial) return;
    if (update.serial > ++this.serial) return void this.open(); // one was lost on the way
    this.log.apply(update);
    this.show(update.state ?? {});
    const ended = [...(update.changes ?? []), ...(update.turns ?? [])].findLast(({ facts }) => facts.over);
    if (ended) this.announcer.textContent = `The reply has ended: ${ended.facts.error || ended.facts.footer}`;
  };

  private show(state: Partial<State>): void {
    const { slots, composer } = this;
    const run = (line: string) => this.run(line);
    const offer = (problem: Problem | null) => problem && this.offer(problem);
    const changed = <Name extends keyof State>(name: Name, slot: Element, view: (value: State[Name]) => Child[]) => {
      if (state[name] === undefined) return;
      const focused = slot.contains(document.activeElement) && document.activeElement!;
      fill(slot, ...view(state[name]));
      const heir = focused && [...slot.querySelectorAll("select")].find((each) => each.ariaLabel === focused.ariaLabel);
      if (focused) (heir || composer).focus();
    };
    if (state.busy !== undefined) composer.isBusy = state.busy;
    if (state.boards) this.boards.show(state.boards);
    changed("status", slots.status, (status) => [status]);
    changed("meter", slots.meter, meterView);
    changed("session", slots.session, (picker) => [pickerView(picker, run)]);
    changed("pickers", composer.pickers, (pickers) => pickers.map((picker) => pickerView(picker, run)));
    changed("problem", slots.problem, (problem) => [offer(problem)]);
    changed("welcome", this.log.empty, (welcome) => [h("p", "", INTRODUCTION), offer(welcome)]);
    changed("sheet", slots.sheet, (sheet) => this.sheet(sheet));
    changed("queue", slots.queue, (queue) => queue.map((each) => queuedView(each, this.queueActions(each.id))));
    const first = state.questions && `${state.questions[0]?.id} ${state.questions.length}`;
    if (first && first !== this.shownQuestion) {
      this.shownQuestion = first;
      changed("questions", slots.questions, ([question, ...others]) => [
        question &&
          approvalBar(question, others.length, (decision) => this.call("answer", { id: question.id, decision })),
      ]);
    }
  }

  private sheet(sheet: State["sheet"]): Child[] {
    if (!sheet) return [];
    const view = new ReportView(this.host.link);
    view.show(sheet.report);
    const close = iconButton("close", "Close", () => this.call("dismiss", {}));
    return [h("div", "dk-row", h("b", "dk-title", sheet.line), close), view.node];
  }

  private queueActions(id: string): Parameters<typeof queuedView>[1] {
    return {
      edit: async () => this.composer.put((await this.call("take_back", { id })) ?? {}),
      remove: () => this.call("take_back", { id }),
      resend: () => this.call("resend", { id }),
    };
  }

  /** A failure is shown, and gives undefined. */
  private async call<Name extends keyof Calls>(name: Name, given: Calls[Name][0]): Promise<Calls[Name][1] | undefined> {
    this.remark(null);
    try {
      return await this.host.link.call(name, given);
    } catch (error) {
      this.remark(problemOf(error));
    }
  }

  /** A command whose effect shows by itself. */
  private async run(line: string): Promise<boolean> {
    return (await this.call("command", { line })) !== undefined;
  }

  /** A command whose answer is shown, as if it had been typed. */
  private type(text: string): Promise<unknown> {
    return this.call("send", { id: newId(), text, quote: "", images: [] });
  }

  private offer(problem: Problem): HTMLElement {
    return problemView(problem, (line) => (line === "/restart" ? this.run(line) : this.type(line)));
  }

  private tell(text: string | undefined): void {
    if (text) this.remark({ text, actions: [] });
  }

  private remark(problem: Problem | null): void {
    const close = iconButton("close", "Dismiss", () => (this.remark(null), this.composer.focus()));
    fill(this.slots.remark, ...(problem ? [this.offer(problem), close] : []));
  }

  private async onCodeButton(target: Element): Promise<void> {
    const pressed = target.closest(".dk-copy, .dk-insert");
    if (!pressed) return;
    const source = codeAround(pressed);
    if (pressed.matches(".dk-copy")) await copy(source);
    else if (this.host.notebook) this.host.notebook.insert(source);
    else this.tell(await this.call("insert", { source }));
    const usual = pressed.matches(".dk-copy") ? "copy" : "insert";
    fill(pressed, icon("done"));
    setTimeout(() => fill(pressed, icon(usual)), 1200);
  }

  private acceptDrops(): void {
    const ours = (act: (files: File[]) => unknown) => (event: DragEvent) => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      event.stopPropagation();
      act([...event.dataTransfer.files]);
    };
    this.node.ondragover = ours(() => {});
    this.node.ondrop = ours((files) => this.composer.addImages(files));
  }
}

/** A page that is served without TLS from another machine has no `navigator.clipboard`. */
async function copy(text: string): Promise<void> {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  const put = (event: ClipboardEvent) => (event.preventDefault(), event.clipboardData?.setData("text/plain", text));
  document.addEventListener("copy", put, { once: true, capture: true });
  document.execCommand("copy");
}
