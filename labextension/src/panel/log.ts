/** The conversation. It follows the reply unless the user has scrolled up, and fetches older turns on demand. */

import { button, h, iconButton, set } from "../dom";
import type { Page, Update } from "../protocol";
import { type TurnActions, TurnView } from "./turn";

const NEAR = 24; // pixels

export class Log {
  readonly node: HTMLElement;
  readonly empty = h("div", "dk-empty");
  private scroller = set(h("div", "dk-log"), { role: "log", "aria-live": "off", "aria-label": "Conversation" });
  private list = h("div");
  private earlier = button("Show earlier turns", () => this.loadEarlier(), "dk-earlier");
  private jump = iconButton("down", "Go to the latest", () => this.follow(), "dk-jump");
  private views = new Map<number, TurnView>();
  private oldest = 0;
  private lastTop = 0;
  private lastHeight = 0;
  private resizes = new ResizeObserver(() => this.isFollowing && this.follow());

  constructor(
    private actions: TurnActions,
    private fetchBefore: (turn: number) => Promise<Page | undefined>,
  ) {
    const content = h("div", "dk-content", this.earlier, this.empty, this.list);
    this.scroller.append(content);
    this.scroller.tabIndex = 0;
    this.node = h("div", "dk-log-frame", this.scroller, this.jump);
    this.earlier.hidden = this.jump.hidden = true;
    this.scroller.onscroll = () => this.scrolled();
    // The next chunk can come between the wheel and the scroll that it causes.
    this.scroller.addEventListener("wheel", ({ deltaY }) => deltaY < 0 && this.letGo(), { passive: true });
    this.resizes.observe(content);
    this.resizes.observe(this.scroller);
  }

  apply({ page, changes = [], turns = [] }: Update): void {
    if (page) {
      this.views.clear();
      this.list.replaceChildren();
      this.prepend(page);
      this.follow();
    }
    for (const change of changes) this.views.get(change.number)?.change(change);
    for (const turn of turns) this.list.append(this.view(turn));
    this.empty.hidden = this.views.size > 0;
  }

  follow(): void {
    this.isFollowing = true;
    this.scroller.scrollTop = this.scroller.scrollHeight;
    [this.lastTop, this.lastHeight] = [this.scroller.scrollTop, this.scroller.scrollHeight];
  }

  cellsChanged(): void {
    for (const view of this.views.values()) if (view.facts.keptIn) view.showFooter();
  }

  dispose(): void {
    this.resizes.disconnect();
  }

  private get isFollowing(): boolean {
    return this.jump.hasAttribute("hidden");
  }

  private set isFollowing(isFollowing: boolean) {
    this.jump.toggleAttribute("hidden", isFollowing); // setting `hidden` costs a frame even if it does not change
  }

  private view(turn: Page["turns"][number]): HTMLElement {
    const view = new TurnView(turn, this.actions);
    this.views.set(turn.number, view);
    return view.node;
  }

  private prepend({ turns, more }: Page): void {
    this.list.prepend(...turns.map((turn) => this.view(turn)));
    this.oldest = turns[0]?.number ?? 0;
    this.earlier.hidden = !more;
  }

  private async loadEarlier(): Promise<void> {
    if (this.earlier.hidden || this.earlier.disabled) return;
    const first = this.list.firstElementChild;
    this.earlier.disabled = true;
    const page = await this.fetchBefore(this.oldest);
    this.earlier.disabled = false;
    if (!page || !first?.isConnected) return;
    const top = first.getBoundingClientRect().top;
    this.prepend(page);
    this.scroller.scrollTop += first.getBoundingClientRect().top - top;
  }

  private letGo(): void {
    if (this.scroller.scrollTop > 0) this.isFollowing = false;
  }

  private scrolled(): void {
    const { scrollTop, scrollHeight, clientHeight } = this.scroller;
    const distance = scrollHeight - scrollTop - clientHeight;
    const shrinkage = Math.max(this.lastHeight - scrollHeight, 0); // which moves the view too
    if (distance < NEAR && scrollTop >= this.lastTop) this.isFollowing = true;
    else if (distance >= NEAR && this.lastTop - scrollTop > shrinkage) this.isFollowing = false;
    if (!this.isFollowing && scrollTop < clientHeight / 2) void this.loadEarlier();
    [this.lastTop, this.lastHeight] = [scrollTop, scrollHeight];
  }
}
