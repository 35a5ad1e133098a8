// Written by `pi-vision install`; edits are overwritten. Forwards Pi's events to the daemon.
import { randomUUID } from "node:crypto";
import type { Usage } from "@earendil-works/pi-ai";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

import { Daemon, type Manifest } from "./daemon.ts";
import { drawReports, drawToolResult } from "./drawing.ts";
import { Editor } from "./editor.ts";
import { FileNames } from "./files.ts";
import { imagesOf, isBlock, partsOf, textOf } from "./history.ts";
import { Inputs } from "./inputs.ts";
import { Session, show } from "./session.ts";
import { warmUpSoon } from "./warm.ts";

/** There may be a global, a project and a packaged copy. The first one loaded serves. */
const shared = globalThis as { piVisionShim?: { owner: string; binaries: string[] } };

/** What the user typed last, which says what to look for in a tool's images. */
interface LatestRequest {
  text: string;
}

export function register(pi: ExtensionAPI, manifest: Manifest, binary: string): void {
  shared.piVisionShim ??= { owner: import.meta.url, binaries: [] };
  const { owner, binaries } = shared.piVisionShim;
  binaries.push(binary);
  if (owner !== import.meta.url) return;
  pi.on("session_shutdown", () => void delete shared.piVisionShim);

  const session = new Session(pi, manifest, new Daemon(binaries));
  const names = new FileNames(manifest);
  followSession(pi, session);
  followEditor(pi, new Editor(session, names));
  const inputs = new Inputs();
  const latestRequest = { text: "" };
  followInput(pi, session, names, inputs);
  readMessages(pi, session, names, inputs, latestRequest);
  readToolResults(pi, session, names, latestRequest);
  showReportsInHistory(pi, session);
  registerTools(pi, session, manifest);
  registerCommand(pi, session, manifest);
  drawReports(pi);
}

function followSession(pi: ExtensionAPI, session: Session): void {
  pi.on("session_start", (_event, ctx) => session.enterBranch(ctx));
  pi.on("session_tree", (_event, ctx) => session.enterBranch(ctx));
  pi.on("session_shutdown", ({ reason }) => session.leave(reason === "reload"));
  pi.on("model_select", async (_event, ctx) => {
    await session.tell("hooks/cancel");
    await session.greet(ctx);
  });
  // Entries wait for their message to be stored, so that they follow it in the session.
  pi.on("agent_end", () => session.save());
}

function followEditor(pi: ExtensionAPI, editor: Editor): void {
  pi.on("session_start", (_event, ctx) => {
    if (ctx.mode === "tui") editor.watch(ctx);
  });
  pi.on("session_shutdown", () => editor.stop());
}

function followInput(pi: ExtensionAPI, session: Session, names: FileNames, inputs: Inputs): void {
  pi.on("input", async ({ text: typed, images = [], streamingBehavior: queue }, ctx) => {
    const input = {
      turn: randomUUID(),
      text: typed,
      queue,
      images: images.map(({ data }) => data),
    };
    inputs.add(input);
    await session.toolsSettled();
    const mayHaveImages = images.length > 0 || names.areIn(typed);
    if (!mayHaveImages || !(await session.isBlind())) return;
    ctx.signal?.addEventListener("abort", () => void session.tell("hooks/cancel"));
    const text = session.isOpen() ? names.withoutBytes(typed) : typed;
    input.text = text;
    const event = { turn: input.turn, message: { text, images } };
    const { copies } = await session.call("hooks/input", event, ctx);
    if (!copies && text === typed) return;
    const smaller = new Map(copies);
    const handed = images.map((image, index) => ({ ...image, ...smaller.get(index) }));
    input.images = handed.map(({ data }) => data);
    return { action: "transform", text, images: handed };
  });

  pi.on("agent_settled", (_event, ctx) => {
    if (!ctx.hasPendingMessages()) inputs.dropQueued();
  });
}

function readMessages(
  pi: ExtensionAPI,
  session: Session,
  names: FileNames,
  inputs: Inputs,
  latestRequest: LatestRequest,
): void {
  pi.on("message_end", async ({ message }, ctx) => {
    if (message.role !== "user" && message.role !== "custom") return;
    const isTyped = message.role === "user";
    const parts = partsOf(message);
    const images = imagesOf(parts);
    const imageData = images.map(({ data }) => data);
    const input = isTyped ? inputs.claim(textOf(parts), imageData) : undefined;
    const text = input?.text ?? textOf(parts);
    if (isTyped) latestRequest.text = text;
    const mayHaveImages = images.length || input?.images.length || (isTyped && names.areIn(text));
    if (!mayHaveImages || !(await session.isBlind())) return;

    const origin = { kind: isTyped ? "user" : "other" };
    const event = { turn: input?.turn, message: { text, images, origin } };
    if (session.isOpen()) warmUpSoon(ctx);
    const reply = await session.call("hooks/message_end", event, ctx);
    session.bill(reply);
    const block = session.reportFor(event.message, reply, ctx);
    return block && { message: { ...message, content: [...parts, block] } };
  });
}

function readToolResults(
  pi: ExtensionAPI,
  session: Session,
  names: FileNames,
  latestRequest: LatestRequest,
): void {
  pi.on("tool_result", async (result, ctx) => {
    const images = imagesOf(result.content);
    const path = typeof result.input.path === "string" ? result.input.path : undefined;
    const isReadAsText = result.toolName === "read" && !images.length && !result.isError;
    const isMisread = isReadAsText && names.isMisread(path ?? "", textOf(result.content));
    // A nested call's result goes to a script; what the script shows comes in the outer result.
    if (!(images.length || isMisread) || result.parentToolCallId) return;
    if (!(await session.isBlind())) return;
    const origin = { kind: "tool", name: result.toolName, path };
    const event = { message: { text: latestRequest.text, images, origin } };
    const reply = await session.call("hooks/tool_result", event, ctx);
    const block = session.reportFor(event.message, reply, ctx);
    if (!block) return;
    // What is returned replaces the tool's own usage.
    const usage = reply.usage ? (sum(result.usage, reply.usage.usage) as Usage) : result.usage;
    if (isMisread) return { content: [block], details: {}, usage };
    const { content, structuredContent } = result;
    return { content: [...content, block], structuredContent, usage };
  });
}

function showReportsInHistory(pi: ExtensionAPI, session: Session): void {
  pi.on("context", async (event, ctx) => {
    const messages = await session.forBlindModel(event.messages, ctx);
    // Any returned list can cost the prompt cache.
    const hasChanged = messages.some((message, index) => message !== event.messages[index]);
    return hasChanged ? { messages } : undefined;
  });

  // Compaction bypasses `context`, and keeps only the start of a tool's result. So there a report
  // is a message of its own.
  pi.on("session_before_compact", async ({ preparation, signal }, ctx) => {
    for (const list of [preparation.messagesToSummarize, preparation.turnPrefixMessages]) {
      const messages = await session.forBlindModel([...list], ctx, signal);
      list.length = 0;
      for (const message of messages) {
        if (message.role !== "toolResult" || !message.content.some(isBlock)) {
          list.push(message);
          continue;
        }
        const { content, timestamp } = message;
        list.push({ ...message, content: content.filter((part) => !isBlock(part)) });
        list.push({ role: "user", content: content.filter(isBlock), timestamp });
      }
    }
  });
}

function registerTools(pi: ExtensionAPI, session: Session, { tools }: Manifest): void {
  for (const tool of tools) {
    pi.registerTool({
      ...tool,
      label: tool.name,
      renderResult: drawToolResult,
      async execute(_id, parameters, signal, _onUpdate, ctx) {
        const reply = await session.call(`tools/${tool.name}`, parameters, ctx, signal);
        const text = reply.text ?? "";
        if (reply.failed) throw new Error(text);
        const report = { type: "text" as const, text, visionShorter: reply.shorter };
        return { content: [report], details: { shown: reply.shown }, usage: reply.usage?.usage };
      },
    });
  }
}

function registerCommand(pi: ExtensionAPI, session: Session, { commands }: Manifest): void {
  pi.registerCommand("vision", {
    description: `Vision handoff: ${commands.map(([name]) => name).join(" | ")}`,
    getArgumentCompletions: (prefix) =>
      commands
        .filter(([name]) => name.startsWith(prefix) && name !== prefix)
        .map(([value, description]) => ({ value, label: value, description })),
    async handler(args, ctx) {
      const [, name, argument] = /^\s*([\w-]*)(.*)$/s.exec(args) ?? [];
      const reply = await session.call(`vision/${name || "status"}`, { argument }, ctx);
      show(ctx, reply.text ?? "", reply.failed ? "error" : "info");
      session.bill(reply);
      session.save();
      session.offerTools();
      // Whatever failed or was declined may succeed with the new settings.
      session.retryHistory(ctx);
    },
  });
}

/** Adds two numbers, or two objects of them field by field. */
function sum(first: unknown, second: unknown): unknown {
  if (typeof second === "number") return Number(first ?? 0) + second;
  const total: Record<string, unknown> = { ...(first as object) };
  for (const [field, value] of Object.entries(second as object)) {
    total[field] = sum(total[field], value);
  }
  return total;
}
