// Written by `pi-vision install`; edits are overwritten.
// Tells the daemon of the pictures that are named in the editor, so that it can start on them.
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { FileNames } from "./files.ts";
import type { Session } from "./session.ts";

/** Pi has no event for a change of the text, so it is read this long after a key. */
const LOOK_AFTER_MS = 150;
/** Ctrl+V types its path only once the clipboard has been saved. */
const LOOK_AGAIN_MS = 1000;
/** A longer text is mostly a pasted log. */
const MAX_CHARS = 100_000;

export class Editor {
  private readonly session: Session;
  private readonly names: FileNames;
  private readonly timers = new Map<number, NodeJS.Timeout>();
  private stopListening: (() => void) | undefined;
  private told = "";

  constructor(session: Session, names: FileNames) {
    this.session = session;
    this.names = names;
  }

  watch(ctx: ExtensionContext): void {
    this.stop();
    this.stopListening = ctx.ui.onTerminalInput(() => {
      for (const delay of [LOOK_AFTER_MS, LOOK_AGAIN_MS]) this.lookIn(delay, ctx);
      return undefined;
    });
  }

  stop(): void {
    this.stopListening?.();
    for (const timer of this.timers.values()) clearTimeout(timer);
    this.timers.clear();
    this.told = "";
  }

  /** Further keys do not put it off, or nothing would start while the user types. */
  private lookIn(delay: number, ctx: ExtensionContext): void {
    if (this.timers.has(delay)) return;
    const look = (): void => {
      this.timers.delete(delay);
      this.look(ctx);
    };
    this.timers.set(delay, setTimeout(look, delay).unref());
  }

  private look(ctx: ExtensionContext): void {
    if (!this.session.isOpen()) return;
    const typed = ctx.ui.getEditorText();
    const text = typed.length > MAX_CHARS ? "" : this.names.upToLastImage(typed);
    if (text === this.told) return;
    this.told = text;
    void this.session.call("hooks/draft", { message: { text } }, ctx);
  }
}
