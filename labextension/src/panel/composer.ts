/** The text box, with its quote and images. Text leaves it for good only when the kernel has it. */

import { fill, h, iconButton, picture, set } from "../dom";
import type { Host } from "../link";
import type { Message, Picture } from "../protocol";
import { Completer } from "./completer";
import { MOST_IMAGES, pictureOf } from "./images";

const LONGEST = 400_000; // characters
const LINGER = 40; // milliseconds

interface ComposerActions {
  /** Resolves to whether the kernel took it. */
  send(message: Message): Promise<boolean>;
  stop(): unknown;
  complain(error: unknown): void;
}

export class Composer {
  readonly node: HTMLElement;
  readonly pickers = h("div", "dk-pickers");
  private box = set(h("textarea", "dk-box"), {
    "aria-label": "Message",
    placeholder: "Ask, @ to attach, / for commands",
    rows: "2",
  });
  private completer: Completer;
  private attachments = h("div", "dk-attachments");
  private sending = h("div", "dk-sending dk-quiet");
  private stop: HTMLButtonElement;
  private quote = "";
  private images: Picture[] = [];
  private underWay = new Set<Message>();
  private storageKey: string;
  private lingering = 0; // a timer, while the box still shows what has been sent

  constructor(
    host: Host,
    private actions: ComposerActions,
  ) {
    this.completer = new Completer(this.box, host.link);
    this.stop = iconButton("stop", "Stop", () => (this.focus(), actions.stop()), "dk-stop");
    this.stop.hidden = true;
    const chooser = set(h("input"), { type: "file", accept: "image/*", multiple: "" });
    chooser.onchange = () => void this.addImages([...chooser.files!]).then(() => (chooser.value = ""));
    const buttons = [
      iconButton("image", "Attach an image", () => chooser.click()),
      this.stop,
      iconButton("send", "Send", () => this.send(), "dk-primary"),
    ];
    const row = h("div", "dk-row", this.pickers, ...buttons);
    this.node = h("div", "dk-composer", this.completer.node, this.sending, this.attachments, this.box, row);

    this.storageKey = `diploid-draft:${host.key}`;
    this.box.value = storage((store) => store.getItem(this.storageKey)) ?? "";
    const attached = storage((store) => store.getItem(`${this.storageKey}:attached`));
    if (attached) [this.quote, this.images] = JSON.parse(attached) as [string, Picture[]];
    this.showAttachments();
    this.box.addEventListener("input", () => this.changed());
    this.box.onbeforeinput = () => this.dropSentText();
    this.box.onkeydown = (event) => this.onKey(event);
    this.box.onpaste = (event) => {
      // A spreadsheet copies its cells as text and as a picture.
      if (!event.clipboardData?.files.length || event.clipboardData.types.includes("text/plain")) return;
      event.preventDefault();
      void this.addImages([...event.clipboardData.files]);
    };
  }

  set isBusy(isBusy: boolean) {
    this.stop.hidden = !isBusy;
  }

  focus(): void {
    this.box.focus();
  }

  /** Add to what is there, which is never overwritten. */
  put({ text = "", quote = "", images = [] }: Partial<Message>): void {
    this.dropSentText();
    const joined = (...texts: string[]) => [...new Set(texts.filter(Boolean))].join("\n\n");
    this.box.value = joined(text, this.box.value);
    this.quote = joined(this.quote, quote);
    this.images.push(...images);
    this.showAttachments();
    this.changed();
    this.focus();
  }

  /** Propose a question, selected so that typing replaces it. */
  suggest(text: string): void {
    this.dropSentText();
    if (this.box.value) return;
    this.put({ text });
    this.box.select();
  }

  async addImages(files: Blob[]): Promise<void> {
    for (const file of files) {
      await pictureOf(file).then(
        (image) => this.put({ images: [image] }),
        (error) => this.actions.complain(error),
      );
    }
  }

  private onKey(event: KeyboardEvent): void {
    this.dropSentText();
    if (event.isComposing) return;
    if (!this.completer.takes(event)) {
      // In a cell, JupyterLab would swallow the new line.
      if (event.key === "Enter" && event.shiftKey) document.execCommand("insertText", false, "\n");
      else if (event.key === "Enter") void this.send();
      else if (event.key === "Escape" && !this.stop.hidden) this.actions.stop();
      else return;
    }
    event.preventDefault();
    event.stopPropagation();
  }

  /**
   * Once a key has changed the page, Chromium reads no message until the next frame. So the box is emptied when the
   * kernel answers, and one frame shows both that and the turn.
   */
  private async send(): Promise<void> {
    this.dropSentText();
    const text = this.box.value.trim() ? this.box.value : this.images.length ? "What does this show?" : "";
    if (!text) return;
    if (text.length > LONGEST)
      return this.actions.complain("That is over 400,000 characters. Save it, and write @ and the file's path.");
    if (this.images.length > MOST_IMAGES) return this.actions.complain(`At most ${MOST_IMAGES} images go at once.`);
    const isCommand = /^\/[\w:$-]+( [^\n]*)?$/.test(text.trim());
    const message = { text, quote: "", images: [] as Picture[] };
    if (!isCommand) [message.quote, message.images, this.quote, this.images] = [this.quote, this.images, "", []];
    this.completer.close();
    if (!isCommand) this.underWay.add(message);
    this.lingering = window.setTimeout(() => this.dropSentText(), LINGER);
    this.focus();
    const isTaken = await this.actions.send(message);
    this.underWay.delete(message);
    this.dropSentText();
    if (isTaken) this.changed();
    else this.put(message);
  }

  private dropSentText(): void {
    if (!this.lingering) return;
    clearTimeout(this.lingering);
    [this.lingering, this.box.value] = [0, ""];
    this.showAttachments();
    this.changed();
  }

  private changed(): void {
    const texts = [...this.underWay].map(({ text }) => text);
    fill(this.sending, ...texts.map((text) => h("div", "", `Sending: ${text.slice(0, 200)}`)));
    storage((store) => store.setItem(this.storageKey, [...texts, this.box.value].filter(Boolean).join("\n\n")));
    this.box.rows = Math.min(Math.max(this.box.value.split("\n", 12).length, 2), 12); // where CSS cannot size it
  }

  private showAttachments(): void {
    storage((store) => {
      const key = `${this.storageKey}:attached`;
      store.setItem(key, JSON.stringify([this.quote, []])); // which stays if the images do not fit
      store.setItem(key, JSON.stringify([this.quote, this.images]));
    });
    const chip = (content: HTMLElement, label: string, remove: () => unknown) =>
      h(
        "div",
        "dk-chip",
        content,
        iconButton("close", label, () => (remove(), this.put({}))),
      );
    fill(
      this.attachments,
      this.quote && chip(h("blockquote", "", this.quote.slice(0, 1000)), "Remove the quote", () => (this.quote = "")),
      ...this.images.map((image, at) =>
        chip(picture(image, "Your image"), "Remove the image", () => this.images.splice(at, 1)),
      ),
    );
  }
}

/** A sandboxed frame has no storage, and any can be full. */
function storage<T>(use: (store: Storage) => T): T | undefined {
  try {
    return use(sessionStorage);
  } catch {
    return undefined;
  }
}
