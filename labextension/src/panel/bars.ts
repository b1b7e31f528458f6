/** What stands between the conversation and the text box, and so is always in view. */

import { button, diffView, h, iconButton, set } from "../dom";
import { highlight } from "../markdown/highlight";
import type { Calls, Problem, Question, Queued, State } from "../protocol";

type Decision = Calls["answer"][0]["decision"];

export function approvalBar(question: Question, others: number, answer: (decision: Decision) => unknown): HTMLElement {
  const { title, detail, tool, always } = question;
  const shown = detail.startsWith("--- ") ? diffView(detail) : h("pre", "", detail);
  if (tool.endsWith("run_python") || tool === "replay") shown.innerHTML = highlight(detail, "python");
  shown.tabIndex = 0;
  const choice = (label: string, decision: Decision, className = "") =>
    button(label, () => answer(decision), className);
  const buttons = h(
    "div",
    "dk-row",
    choice("Allow", "allow", "dk-primary"),
    always && set(choice("Always allow", "always"), { title: `Allow ${always} until the kernel restarts` }),
    choice("Deny", "deny"),
    others > 0 && h("span", "dk-quiet", `${others} more`),
  );
  const heading = set(h("div", "", h("b", "", "Allow this? "), title), { role: "alert" });
  return set(h("section", "dk-bar dk-approval", heading, shown, buttons), { "aria-label": "Approval" });
}

export function problemView({ text, actions }: Problem, run: (line: string) => unknown): HTMLElement {
  const buttons = actions.map(({ label, line }) => button(label, () => run(line)));
  return h("div", "dk-problem", h("p", "", text), h("div", "dk-row", ...buttons));
}

export function queuedView(
  { text, images, due }: Queued,
  actions: { edit(): unknown; remove(): unknown; resend(): unknown },
): HTMLElement {
  return h(
    "li",
    "",
    h("span", due ? "dk-quiet" : "dk-error", due ? "Queued" : "Not sent"),
    h("span", "dk-title", text, images > 0 && ` (${images} ${images === 1 ? "image" : "images"})`),
    !due && iconButton("send", "Ask it now", () => actions.resend()),
    iconButton("edit", "Edit", () => actions.edit()),
    iconButton("close", "Remove", () => actions.remove()),
  );
}

export function meterView({ context, cost }: State["meter"]): (HTMLElement | string)[] {
  if (!context) return [cost];
  const share = Math.round((100 * context.used) / context.size);
  const title = `${context.used.toLocaleString()} of ${context.size.toLocaleString()} tokens`;
  const limits = { max: "100", low: "70", high: "85", optimum: "0", value: String(share) };
  return [
    set(h("meter"), { ...limits, title, "aria-label": "Context used" }),
    [`${share}%`, cost].filter(Boolean).join(" · "),
  ];
}
