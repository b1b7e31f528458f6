/** One part of a reply: text, thoughts, a tool call, the plan or an image. */

import { diffView, fill, h, picture, set } from "../dom";
import { codeBlock } from "../markdown/parser";
import { MarkdownView } from "../markdown/view";
import type { Part, ToolCall } from "../protocol";

export interface PartView {
  node: HTMLElement;
  markdown?: MarkdownView;
  update?(part: Part): void;
}

const MARKS: Record<string, string> = { completed: "✓", failed: "✗", denied: "⊘", stopped: "–", unfinished: "–" };

export function partView(part: Part): PartView {
  switch (part.kind) {
    case "text": {
      const markdown = new MarkdownView(part.text);
      return { node: markdown.node, markdown };
    }
    case "thought": {
      const markdown = new MarkdownView(part.text);
      return { node: h("details", "dk-fold", h("summary", "", "Thoughts"), markdown.node), markdown };
    }
    case "notice":
      return { node: h("p", "dk-quiet", part.text) };
    case "printed":
      return { node: h("pre", "dk-printed", part.text) };
    case "image":
      return { node: picture(part, "Image from the agent") };
    case "tool":
      return toolCard(part);
    case "plan": {
      const steps = part.steps.map(({ text, status }) => {
        const box = set(h("input"), { type: "checkbox", disabled: "" });
        [box.checked, box.indeterminate] = [status === "completed", status === "in_progress"];
        return set(h("li", "", h("label", "", box, text)), { "data-status": status });
      });
      return { node: set(h("ul", "dk-plan", ...steps), { "aria-label": "Plan" }) };
    }
  }
}

/** It is updated in place, so that it stays as the user has folded it. Its body is made when it is first open. */
function toolCard(call: ToolCall): PartView {
  const [summary, body] = [h("summary"), h("div", "dk-tool-body")];
  const node = h("details", "dk-tool", summary, body);
  let [isFilled, hasOpened] = [false, false];

  const fillBody = () => {
    if (isFilled || !node.open) return;
    const code = h("div");
    if (call.code) code.innerHTML = codeBlock(call.code, "python");
    const outputs = call.outputs.map((output) => partView(output).node);
    fill(body, code, call.input && h("pre", "dk-printed", call.input), call.diff && diffView(call.diff), ...outputs);
    isFilled = true;
  };
  const update = (part: Part) => {
    [call, isFilled] = [part as ToolCall, false];
    const mark = set(h("span", "dk-mark", MARKS[call.status] ?? "⋯"), { role: "img", "aria-label": call.status });
    fill(summary, mark, h("span", "dk-title", call.title), h("span", "dk-quiet", call.approval));
    node.dataset.status = call.status;
    if (
      !hasOpened &&
      !call.undecided &&
      (call.code || call.diff || call.outputs.some(({ kind }) => kind === "image"))
    ) {
      node.open = hasOpened = true;
    }
    fillBody();
  };
  node.ontoggle = fillBody;
  update(call);
  return { node, update };
}
