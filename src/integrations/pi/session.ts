// Written by `pi-vision install`; edits are overwritten.
// One Pi session and the daemon: sends its requests, and applies what all replies share.
import { randomUUID } from "node:crypto";

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { answer } from "./answers.ts";
import {
  type Block,
  type Daemon,
  type Entry,
  forwardedVariables,
  type Manifest,
  type Reply,
  type Request,
} from "./daemon.ts";
import {
  ENTRY_TYPE,
  History,
  type Message,
  sha256,
  shortenReports,
  storedEntries,
} from "./history.ts";

/** Pi waits no longer than this to learn whether our tools are wanted. */
const GREETING_MS = 250;
/** After Esc, the daemon has this long to report what it cancelled. */
const GRACE_MS = 1000;

/** Outlives /new and /resume, which load the extension again. */
const lasting = globalThis as { piVisionOverruledVariables?: string[] };

export function show(
  ctx: ExtensionContext,
  text: string,
  level: "info" | "warning" | "error",
): void {
  if (ctx.hasUI) ctx.ui.notify(text, level);
  else console.error(text);
}

export class Session {
  private readonly pi: ExtensionAPI;
  private readonly toolNames: string[];
  private readonly daemon: Daemon;
  private readonly unsaved: Entry[] = [];
  private branch = randomUUID();
  private history = new History([]);
  private gate = { open: true, blind: true };
  private greeting: Promise<void> | undefined;
  /** The same, or the end of our patience with it. */
  private greeted: Promise<unknown> | undefined;

  constructor(pi: ExtensionAPI, manifest: Manifest, daemon: Daemon) {
    this.pi = pi;
    this.toolNames = manifest.tools.map(({ name }) => name);
    this.daemon = daemon;
  }

  async enterBranch(ctx: ExtensionContext): Promise<void> {
    await this.tell("hooks/shutdown");
    this.branch = randomUUID();
    this.retryHistory(ctx);
    await this.greet(ctx);
  }

  async leave(isReload: boolean): Promise<void> {
    if (isReload) delete lasting.piVisionOverruledVariables;
    await this.tell("hooks/shutdown");
  }

  /** Guesses the gate from the model, and then learns it from the daemon. */
  async greet(ctx: ExtensionContext): Promise<void> {
    const blind = !ctx.model?.input.includes("image");
    this.gate = { open: blind, blind };
    this.offerTools();
    // The catch is for a session that was replaced before the daemon answered.
    this.greeting = this.call("hooks/session", {}, ctx)
      .then(() => this.offerTools())
      .catch(() => undefined);
    const timedOut = new Promise((resolve) => setTimeout(resolve, GREETING_MS).unref());
    this.greeted = Promise.race([this.greeting, timedOut]);
    // A person takes seconds to type. A program prompts at once, and would only wait there.
    if (ctx.mode !== "tui") await this.greeted;
  }

  /** A prompt must not go out with the tools that were only guessed. */
  async toolsSettled(): Promise<void> {
    await this.greeted;
  }

  async isBlind(): Promise<boolean> {
    await this.greeting;
    return this.gate.blind;
  }

  isOpen(): boolean {
    return this.gate.open;
  }

  offerTools(): void {
    const active = this.pi.getActiveTools();
    if (this.toolNames.every((name) => active.includes(name) === this.gate.open)) return;
    const others = active.filter((name) => !this.toolNames.includes(name));
    this.pi.setActiveTools(this.gate.open ? [...others, ...this.toolNames] : others);
  }

  tell(route: string): Promise<void> {
    return this.daemon.tell(route, { cwd: process.cwd(), session: { id: this.branch } });
  }

  /** Never throws: a daemon that cannot be reached yields a reply that says so. */
  async call(
    route: string,
    event: unknown,
    ctx: ExtensionContext,
    signal = ctx.signal,
  ): Promise<Reply> {
    const body = { ...this.envelope(ctx, signal), event };
    const giveUp = new AbortController();
    const cancel = async (): Promise<void> => {
      await this.tell("hooks/cancel");
      setTimeout(() => giveUp.abort(), GRACE_MS).unref();
    };
    if (signal?.aborted) void cancel();
    signal?.addEventListener("abort", cancel);
    let status: string | undefined;
    try {
      const reply = await this.daemon.call(route, body, giveUp.signal, {
        progress: (text) => ctx.ui.setStatus(ENTRY_TYPE, (status = text)),
        answer: (ask, over) => answer(ask, over, ctx, this.history),
      });
      this.gate = reply.gate ?? this.gate;
      this.unsaved.push(...(reply.entries ?? []));
      if (reply.overruled) lasting.piVisionOverruledVariables = reply.overruled;
      // The `message_end` that follows an `input` repeats its warnings.
      const warnings = route === "hooks/input" ? [] : (reply.warnings ?? []);
      for (const warning of warnings) show(ctx, `pi-vision: ${warning}`, "warning");
      return reply;
    } catch (error) {
      return { failed: true, text: `pi-vision is not available: ${(error as Error).message}` };
    } finally {
      signal?.removeEventListener("abort", cancel);
      if (status) ctx.ui.setStatus(ENTRY_TYPE, undefined);
    }
  }

  /** The block to append. After Esc, it asks for another try with the next prompt. */
  reportFor({ text, origin }: Request, reply: Reply, ctx: ExtensionContext): Block | undefined {
    const block = this.blockOf(reply, ctx);
    const wasCancelled = ctx.signal?.aborted && (reply.cancelled ?? reply.failed);
    return block && wasCancelled ? { ...block, visionResume: { text, origin } } : block;
  }

  /** The daemon's report or, if there is none, the news of that. */
  private blockOf({ block, failed, text }: Reply, ctx: ExtensionContext): Block | undefined {
    if (!failed || !this.gate.open) return block;
    show(ctx, `No image was read. ${text}`, "warning");
    const lines = [
      "<!-- pi-vision-handoff:v1 -->",
      "[Image analysis failed]",
      `Any image in this message was not read. ${text}`,
      "<!-- /pi-vision-handoff -->",
    ];
    return { type: "text", text: lines.join("\n"), visionHandoff: [] };
  }

  /** Has the images that no hook saw read, and puts each report in the place of its images. */
  async forBlindModel<M extends Message>(
    messages: M[],
    ctx: ExtensionContext,
    signal = ctx.signal,
  ): Promise<M[]> {
    if (this.gate.open && !signal?.aborted) await this.coverUnseen(messages, ctx, signal);
    this.save();
    if (!this.gate.blind) return messages;
    return shortenReports(messages.map((it) => this.history.forBlindModel(it)));
  }

  /** Forgets the covers that were not stored, so that what failed is tried again. */
  retryHistory(ctx: ExtensionContext): void {
    this.history = new History(storedEntries(ctx));
  }

  save(): void {
    for (const entry of this.unsaved.splice(0)) this.pi.appendEntry(ENTRY_TYPE, entry);
  }

  /** Pi 0.83 has no way to add usage. */
  bill({ usage }: Reply): void {
    if (usage) (this.pi as Partial<ExtensionAPI>).appendUsage?.(usage);
  }

  private async coverUnseen(
    all: Message[],
    ctx: ExtensionContext,
    signal?: AbortSignal,
  ): Promise<void> {
    const { history } = this;
    history.findUnseen(all);
    if (!history.unseen.size) return;
    const messages = [...history.unseen].map(([key, { origin, images, resumes }]) => ({
      key,
      origin,
      resumes,
      hashes: resumes ? [] : images.map(({ data }) => sha256(data, "base64")),
    }));
    const reply = await this.call("hooks/context", { messages }, ctx, signal);
    history.unseen.clear();
    this.bill(reply);
    const unread = this.blockOf(reply, ctx);
    if (!this.gate.open || signal?.aborted) return;
    const covers = new Map(reply.covers);
    for (const { key } of messages) history.covers.set(key, covers.get(key) ?? unread);
  }

  private envelope(ctx: ExtensionContext, signal?: AbortSignal): object {
    const settings = (this.pi as Partial<ExtensionAPI>).getSettings?.();

    return {
      cwd: ctx.cwd,
      env: forwardedVariables(),
      session: {
        id: this.branch,
        pid: process.pid,
        ephemeral: !ctx.sessionManager.getSessionFile(),
        listens: true,
        aborted: signal?.aborted,
        overruled: lasting.piVisionOverruledVariables,
      },
      pi: {
        model: `${ctx.model?.provider}/${ctx.model?.id}`,
        takesImages: ctx.model?.input.includes("image"),
        projectTrusted: ctx.isProjectTrusted(),
        blockImages: Boolean(settings?.images?.blockImages),
        // Pi 0.83 has neither the settings nor the shrinking.
        shrinksAttachments: settings !== undefined && settings.images?.autoResize !== false,
      },
    };
  }
}
