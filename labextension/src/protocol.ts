/** What the kernel sends. diploid_kernel/panel/ and chat/report.py make it. */

export interface Picture {
  mime: string;
  data: string;
}

export type Output = ({ kind: "image" } & Picture) | { kind: "text" | "printed"; text: string };

export interface ToolCall {
  kind: "tool";
  title: string;
  status: string;
  approval: string;
  /** A question may be showing its code or diff. */
  undecided: boolean;
  code: string;
  input: string;
  diff: string;
  outputs: Output[];
}

export type Part =
  | Output
  | ToolCall
  | { kind: "thought" | "notice"; text: string }
  | { kind: "plan"; steps: { text: string; status: string }[] };

export interface Facts {
  over: boolean;
  footer: string;
  error: string;
  unfinished: boolean;
  ranCode: boolean;
  canKeep: boolean;
  keptIn: string;
  memories: { id: string; text: string }[];
}

export interface Turn {
  number: number;
  prompt: string;
  /** The background work that asked, if no person did. */
  work: string;
  /** Who sent it through a bridge. */
  sender: string;
  images: Picture[];
  parts: Part[];
  facts: Facts;
}

export interface Change {
  number: number;
  parts: ({ index: number; part: Part } | { index: number; more: string })[];
  facts: Facts;
}

export interface Page {
  turns: Turn[];
  more: boolean;
}

export interface Action {
  label: string;
  line: string;
  draft: string | null;
}

export interface Picker {
  label: string;
  line: string;
  current: string;
  options: [value: string, name: string][];
}

export interface Table {
  header: string[];
  rows: string[][];
  actions: Action[][];
}

export type Block =
  | { kind: "text" | "verbatim" | "markdown"; text: string }
  | { kind: "search"; label: string; line: string; text: string }
  | ({ kind: "table" } & Table)
  | ({ kind: "action" } & Action)
  | ({ kind: "picker" } & Picker);

export interface Report {
  refresh: string;
  blocks: Block[];
}

export interface Problem {
  text: string;
  actions: Action[];
}

export interface Question {
  id: string;
  title: string;
  detail: string;
  tool: string;
  always: string;
}

export interface Queued {
  id: string;
  text: string;
  images: number;
  due: boolean;
}

export interface State {
  busy: boolean;
  status: string;
  questions: Question[];
  queue: Queued[];
  problem: Problem | null;
  welcome: Problem | null;
  sheet: { id: string; line: string; report: Report } | null;
  boards: { name: string; note: string; report: Report }[];
  pickers: Picker[];
  session: Picker;
  meter: { context: { used: number; size: number } | null; cost: string };
}

export interface Update {
  serial: number;
  state?: Partial<State>;
  page?: Page;
  changes?: Change[];
  turns?: Turn[];
}

export interface Message {
  text: string;
  quote: string;
  images: Picture[];
}

export interface Completions {
  word: string;
  choices: [choice: string, about: string][];
}

/** Each call's arguments and result. */
export interface Calls {
  open: [object, Update];
  back: [object, boolean];
  earlier: [{ before: number }, Page];
  send: [{ id: string } & Message, null];
  command: [{ line: string }, Report | null];
  resend: [{ id: string }, null];
  take_back: [{ id: string }, Omit<Message, "quote">];
  stop: [object, null];
  answer: [{ id: string; decision: "allow" | "always" | "deny" }, null];
  dismiss: [object, null];
  keep: [{ turn: number; page: string }, string];
  insert: [{ source: string }, string];
  complete: [{ text: string }, Completions];
}
