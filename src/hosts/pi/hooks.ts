// Written by `pi-vision install`; edits are overwritten. Forwards Pi's events, and applies the daemon's replies.
import { randomUUID } from "node:crypto";
import { tmpdir } from "node:os";
import type { Usage } from "@earendil-works/pi-ai";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { Text } from "@earendil-works/pi-tui";
import { answer } from "./answers.ts";
import { type Block, Daemon, type Entry, type Manifest, type Reply } from "./daemon.ts";
import {
  ENTRY_TYPE,
  History,
  imagesOf,
  isBlock,
  type Message,
  type Part,
  partsOf,
  storedEntries,
  textOf,
} from "./history.ts";

const FORWARDED =
  /^(VISION_.*|(https?|all|no)_proxy|SSL_CERT_(FILE|DIR)|HOME|USERPROFILE|WSL_DISTRO_NAME)$/i;
/** Pi's start waits no longer than this to learn whether our tools are wanted. */
const GREETING_MS = 250;
/** After Esc, the daemon has this long to report what it cancelled. */
const GRACE_MS = 1000;

interface Input {
  turn: string;
  text: string;
  queue: string | undefined;
  images: string[];
}

const sum = <T>(a: T, b: T): T =>
  (typeof b === "number"
    ? Number(a ?? 0) + b
    : {
        ...a,
        ...Object.fromEntries(
          Object.entries(b as object).map(([key, value]) => [
            key,
            sum((a as Record<string, unknown> | undefined)?.[key], value),
          ]),
        ),
      }) as T;

export function register(pi: ExtensionAPI, manifest: Manifest): void {
  const daemon = new Daemon(manifest.binary.path);
  const imageName = new RegExp(manifest.imageName, "i");
  // Outlives /new and /resume, which run this function again.
  const overruled = ((globalThis as { piVisionOverruled?: Set<string> }).piVisionOverruled ??=
    new Set());
  const unsaved: Entry[] = [];
  let [branch, history, gate] = [randomUUID(), new History([]), { open: true, blind: true }];
  let inputs: Input[] = [];
  let latestRequest = "";
  let greeting: Promise<void> | undefined;

  const tell = (route: string): Promise<void> =>
    daemon.tell(route, { cwd: process.cwd(), session: { id: branch } });
  const show = (ctx: ExtensionContext, text: string, level: "info" | "warning" | "error"): void =>
    ctx.hasUI ? ctx.ui.notify(text, level) : console.error(text);
  const isBlind = async (): Promise<boolean> => (await greeting, gate.blind);
  const save = (): void => unsaved.splice(0).forEach((entry) => pi.appendEntry(ENTRY_TYPE, entry));
  const bill = ({ usage }: Reply): void =>
    usage && (pi as Partial<ExtensionAPI>).appendUsage?.(usage);

  /** Never throws: a daemon that cannot be reached yields a reply that says so. */
  async function call(
    route: string,
    event: unknown,
    ctx: ExtensionContext,
    signal = ctx.signal,
  ): Promise<Reply> {
    const images = (pi as Partial<ExtensionAPI>).getSettings?.().images;
    const variables = Object.entries(process.env).filter(
      ([name]) => FORWARDED.test(name) && !overruled.has(name),
    );
    const body = {
      cwd: ctx.cwd,
      env: { ...Object.fromEntries(variables), TMPDIR: tmpdir() },
      session: {
        id: branch,
        pid: process.pid,
        ephemeral: !ctx.sessionManager.getSessionFile(),
        listens: true,
        aborted: signal?.aborted,
      },
      pi: {
        model: `${ctx.model?.provider}/${ctx.model?.id}`,
        takesImages: ctx.model?.input.includes("image"),
        projectTrusted: ctx.isProjectTrusted(),
        blockImages: Boolean(images?.blockImages),
        shrinksAttachments: "getSettings" in pi && images?.autoResize !== false,
      },
      event,
    };
    const giveUp = new AbortController();
    const cancel = (): void =>
      void tell("hooks/cancel").then(() => setTimeout(() => giveUp.abort(), GRACE_MS).unref());
    if (signal?.aborted) cancel();
    signal?.addEventListener("abort", cancel);
    let status: string | undefined;
    try {
      const reply = await daemon.call(route, body, giveUp.signal, {
        progress: (text) => ctx.ui.setStatus(ENTRY_TYPE, (status = text)),
        answer: (ask, over) => answer(ask, over, ctx, history),
      });
      gate = reply.gate ?? gate;
      unsaved.push(...(reply.entries ?? []));
      reply.overruled?.forEach((name) => overruled.add(name));
      if (route !== "hooks/input")
        reply.warnings?.forEach((warning) => show(ctx, `pi-vision: ${warning}`, "warning"));
      return reply;
    } catch (error) {
      return { failed: true, text: `pi-vision is not available: ${(error as Error).message}` };
    } finally {
      signal?.removeEventListener("abort", cancel);
      if (status) ctx.ui.setStatus(ENTRY_TYPE, undefined);
    }
  }

  /** The daemon's report or, without a daemon, the news that there is none. */
  function blockOf({ block, failed, text }: Reply, ctx: ExtensionContext): Block | undefined {
    if (!failed || !gate.open) return block;
    show(ctx, `No image was read. ${text}`, "warning");
    const lines = [
      "<!-- pi-vision-handoff:v1 -->",
      "[Image analysis failed]",
      `Any image in this message was not read. ${text}`,
      "<!-- /pi-vision-handoff -->",
    ];
    return { type: "text", text: lines.join("\n"), visionHandoff: [] };
  }

  function offerTools(): void {
    const ours = manifest.tools.map(({ name }) => name);
    const active = pi.getActiveTools();
    if (ours.some((name) => active.includes(name) !== gate.open))
      pi.setActiveTools([
        ...active.filter((name) => !ours.includes(name)),
        ...(gate.open ? ours : []),
      ]);
  }

  async function greet(ctx: ExtensionContext): Promise<void> {
    const blind = !ctx.model?.input.includes("image");
    gate = { open: blind, blind };
    offerTools();
    // The catch is for a session that was replaced before the daemon answered.
    greeting = call("hooks/session", {}, ctx)
      .then(offerTools)
      .catch(() => undefined);
    await Promise.race([
      greeting,
      new Promise((resolve) => setTimeout(resolve, GREETING_MS).unref()),
    ]);
  }

  async function enterBranch(_event: unknown, ctx: ExtensionContext): Promise<void> {
    await tell("hooks/shutdown");
    [branch, history, inputs] = [randomUUID(), new History(storedEntries(ctx)), []];
    await greet(ctx);
  }

  /** The input that a user message came from. By now Pi may have expanded its text, or reordered the queue. */
  function claim(parts: Part[]): Input | undefined {
    const [text, images] = [textOf(parts), imagesOf(parts).map(({ data }) => data)];
    const hasSameImages = (input: Input): boolean =>
      input.images.length === images.length && input.images.every((it, at) => it === images[at]);
    const isExpanded = (input: Input): boolean => input.text.startsWith("/");
    const tests: ((input: Input) => boolean)[] = [
      (input) => !input.queue,
      (input) => input.text === text && hasSameImages(input),
      (input) => (isExpanded(input) || text.includes(input.text)) && hasSameImages(input),
      // Pi has resized or dropped an image.
      (input) =>
        (isExpanded(input) || text.includes(input.text)) &&
        input.images.length > 0 &&
        text.includes("[Image"),
    ];
    const inDeliveryOrder = inputs.toSorted(
      (a, b) => Number(a.queue === "followUp") - Number(b.queue === "followUp"),
    );
    const claimed = tests.map((test) => inDeliveryOrder.find(test)).find(Boolean);
    inputs = inputs.filter((input) => input !== claimed);
    return claimed;
  }

  async function forBlindModel<M extends Message>(
    messages: M[],
    ctx: ExtensionContext,
    signal = ctx.signal,
  ): Promise<M[]> {
    const unseen = gate.open && !signal?.aborted ? history.unseen(messages) : [];
    if (unseen.length) {
      const reply = await call("hooks/context", { messages: unseen }, ctx, signal);
      const [unread, covers] = [blockOf(reply, ctx), new Map(reply.covers)];
      for (const [key] of unseen)
        if (gate.open && !signal?.aborted) history.covers.set(key, covers.get(key) ?? unread);
      bill(reply);
    }
    save();
    return gate.blind ? messages.map((message) => history.forBlindModel(message)) : messages;
  }

  pi.on("session_start", enterBranch);
  pi.on("session_tree", enterBranch);
  pi.on("model_select", (_event, ctx) => tell("hooks/cancel").then(() => greet(ctx)));
  pi.on(
    "session_shutdown",
    ({ reason }) => (reason === "reload" && overruled.clear(), tell("hooks/shutdown")),
  );
  // Entries wait for their message to be stored, so that they follow it in the session.
  pi.on("agent_end", save);
  // What is still here was taken back from the queue.
  pi.on(
    "agent_settled",
    (_event, ctx) =>
      void (inputs = ctx.hasPendingMessages() ? inputs : inputs.filter((input) => !input.queue)),
  );

  pi.on("input", async ({ text, images = [], streamingBehavior: queue }, ctx) => {
    const turn = randomUUID();
    const input = { turn, text, queue, images: images.map(({ data }) => data) };
    inputs = [...inputs.filter((earlier) => earlier.queue).slice(-32), input];
    if (!(images.length || imageName.test(text)) || !(await isBlind())) return;
    ctx.signal?.addEventListener("abort", () => void tell("hooks/cancel"));
    const { copies } = await call("hooks/input", { turn, message: { text, images } }, ctx);
    const smaller = new Map(copies);
    const handed = images.map((image, index) => ({ ...image, ...smaller.get(index) }));
    input.images = handed.map(({ data }) => data);
    return copies && { action: "transform", text, images: handed };
  });

  pi.on("message_end", async ({ message }, ctx) => {
    if (message.role !== "user" && message.role !== "custom") return;
    const parts = partsOf(message);
    const input = message.role === "user" ? claim(parts) : undefined;
    const [text, images] = [input?.text ?? textOf(parts), imagesOf(parts)];
    if (message.role === "user") latestRequest = text;
    if (
      !(
        images.length ||
        input?.images.length ||
        (message.role === "user" && imageName.test(text))
      ) ||
      !(await isBlind())
    )
      return;
    const origin = { kind: message.role === "user" ? "user" : "other" };
    const reply = await call(
      "hooks/message_end",
      { turn: input?.turn, message: { text, images, origin } },
      ctx,
    );
    bill(reply);
    const block = blockOf(reply, ctx);
    return block && { message: { ...message, content: [...parts, block] } };
  });

  pi.on("tool_result", async (event, ctx) => {
    const images = imagesOf(event.content);
    // A nested call's result goes to a script; what the script shows comes in the outer result.
    if (!images.length || event.parentToolCallId || !(await isBlind())) return;
    const { path } = event.input;
    const origin = {
      kind: "tool",
      name: event.toolName,
      path: typeof path === "string" ? path : undefined,
    };
    const reply = await call(
      "hooks/tool_result",
      { message: { text: latestRequest, images, origin } },
      ctx,
    );
    const block = blockOf(reply, ctx);
    const usage = reply.usage ? sum(event.usage as Usage, reply.usage.usage) : event.usage;
    return (
      block && {
        content: [...event.content, block],
        structuredContent: event.structuredContent,
        usage,
      }
    );
  });

  pi.on("context", async (event, ctx) => {
    const messages = await forBlindModel(event.messages, ctx);
    return messages.some((message, index) => message !== event.messages[index])
      ? { messages }
      : undefined;
  });

  // Compaction bypasses `context`, and keeps only the start of a tool's result: there a report stands alone.
  pi.on("session_before_compact", async ({ preparation, signal }, ctx) => {
    for (const list of [preparation.messagesToSummarize, preparation.turnPrefixMessages]) {
      const messages = (await forBlindModel(list, ctx, signal)).flatMap((message): typeof list => {
        if (message.role !== "toolResult" || !message.content.some(isBlock)) return [message];
        return [
          { ...message, content: message.content.filter((part) => !isBlock(part)) },
          { role: "user", content: message.content.filter(isBlock), timestamp: message.timestamp },
        ];
      });
      list.splice(0, list.length, ...messages);
    }
  });

  for (const tool of manifest.tools) {
    pi.registerTool({
      ...tool,
      label: tool.name,
      async execute(_id, parameters, signal, _onUpdate, ctx) {
        const {
          text = "",
          failed,
          usage,
        } = await call(`tools/${tool.name}`, parameters, ctx, signal);
        if (failed) throw new Error(text);
        return { content: [{ type: "text", text }], details: {}, usage: usage?.usage };
      },
    });
  }

  pi.registerCommand("vision", {
    description: `Vision handoff: ${Object.keys(manifest.commands).join(" | ")}`,
    getArgumentCompletions: (prefix) =>
      Object.entries(manifest.commands)
        .filter(([name]) => name.startsWith(prefix) && name !== prefix)
        .map(([value, description]) => ({ value, label: value, description })),
    async handler(args, ctx) {
      const [, name, argument] = /^\s*([\w-]*)(.*)$/s.exec(args) ?? [];
      const reply = await call(`vision/${name || "status"}`, { argument }, ctx);
      show(ctx, reply.text ?? "", reply.failed ? "error" : "info");
      bill(reply);
      save();
      offerTools();
      // Whatever failed or was declined may succeed with the new settings.
      history = new History(storedEntries(ctx));
    },
  });

  pi.registerEntryRenderer<Entry>(ENTRY_TYPE, ({ data }, { expanded }, theme) => {
    if (data?.kind !== "shown") return undefined;
    const title = theme.fg(
      data.failed ? "warning" : "muted",
      `${expanded ? "▾" : "▸"} ${data.title}`,
    );
    return new Text(expanded ? `${title}\n${theme.fg("dim", data.text ?? "")}` : title, 1, 0);
  });
}
