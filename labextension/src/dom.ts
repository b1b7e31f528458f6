/** Builds elements. A string is always text. */

import type { Picture } from "./protocol";

export type Child = Node | string | null | undefined | false;

export function h<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className = "",
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag);
  if (className) element.className = className;
  fill(element, ...children);
  return element;
}

export function fill(element: Element, ...children: Child[]): void {
  element.replaceChildren(...children.filter((child) => !!child).map((child) => child as Node | string));
}

export function set<E extends Element>(element: E, attributes: Record<string, string>): E {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

export function button(label: string, act: () => unknown, className = ""): HTMLButtonElement {
  const element = set(h("button", `dk-button ${className}`, label), { type: "button" });
  // The second click of a double one would act twice, or land unread on whatever has taken this one's place.
  element.onclick = ({ detail: clicks }) => void (clicks < 2 && act());
  return element;
}

const ICONS = {
  add: "M8 3v10M3 8h10",
  branch: "M5 2v12M5 10c0-3 6-1 6-6M9 5.5l2-2 2 2",
  close: "M4 4l8 8M12 4l-8 8",
  copy: "M6 6h7v8H6zM3 11V2.5h7",
  done: "M3 8.5l3.5 3.5L13 4.5",
  edit: "M3 13l.7-3L11 2.7 13.3 5 6 12.3z",
  image: "M2.5 3.5h11v9h-11zM2.5 11l3.5-3.5 3 3 1.5-1.5 3 3",
  insert: "M2.5 8.5h11v5h-11zM8 1.5v5M5.5 4h5",
  memory: "M4 2.5h8v11l-4-3-4 3z",
  quote: "M6.5 4L3 7.5 6.5 11M3 7.5h6a4 4 0 0 1 4 4v1",
  send: "M8 13V3M3.5 7.5L8 3l4.5 4.5",
  stop: "M4.5 4.5h7v7h-7z",
  down: "M8 3v10M3.5 8.5L8 13l4.5-4.5",
};

export type Icon = keyof typeof ICONS;

export function icon(name: Icon): SVGElement {
  const make = (tag: string) => document.createElementNS("http://www.w3.org/2000/svg", tag);
  const svg = set(make("svg"), { viewBox: "0 0 16 16", class: "dk-icon", "aria-hidden": "true" });
  svg.append(set(make("path"), { d: ICONS[name] }));
  return svg;
}

export function iconButton(name: Icon, label: string, act: () => unknown, className = ""): HTMLButtonElement {
  const element = set(button("", act, `dk-icon-button ${className}`), { "aria-label": label, title: label });
  element.append(icon(name));
  return element;
}

export function picture({ mime, data }: Picture, alt: string): HTMLImageElement {
  return set(h("img", "dk-picture"), { src: `data:${mime};base64,${data}`, alt });
}

export function diffView(diff: string): HTMLElement {
  const kinds: Record<string, string> = { "+": "dk-added", "-": "dk-removed", "@": "dk-hunk" };
  const lines = diff.trimEnd().split("\n");
  const rows = lines.flatMap((line, index) => {
    if (line.startsWith("--- ") && lines[index + 1]?.startsWith("+++ ")) return [];
    const isName = line.startsWith("+++ ") && lines[index - 1]?.startsWith("--- ");
    return h("div", isName ? "dk-hunk" : kinds[line[0] ?? ""], isName ? line.slice(4) : line || " ");
  });
  return h("pre", "dk-diff", ...rows);
}
