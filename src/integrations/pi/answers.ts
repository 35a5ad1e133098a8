// Written by `pi-vision install`; edits are overwritten. Tells the daemon what only Pi knows.
import type { UserMessage } from "@earendil-works/pi-ai";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { type History, storedEntries } from "./history.ts";

const TIME_TO_CONFIRM_MS = 60_000;

interface LoginAsk {
  kind: "login";
  provider: string;
  id: string;
}
interface CompleteAsk extends Omit<LoginAsk, "kind"> {
  kind: "complete";
  system?: string;
  content: UserMessage["content"];
  maxTokens: number;
  extraBody: object;
  timeoutMs: number;
}
type Ask =
  | { kind: "env"; names: string[] }
  | { kind: "entries" | "models" }
  | { kind: "recall"; hash: string }
  | { kind: "message"; key: string; skip: number }
  | { kind: "select"; title: string; options: string[] }
  | { kind: "confirm"; question: string }
  | LoginAsk
  | CompleteAsk;

export async function answer(
  ask: Ask,
  signal: AbortSignal,
  ctx: ExtensionContext,
  history: History,
): Promise<unknown> {
  switch (ask.kind) {
    case "env":
      return Object.fromEntries(ask.names.map((name) => [name, process.env[name]]));
    case "entries":
      return storedEntries(ctx).filter(({ kind }) => kind === "answer" || kind === "cleared");
    case "recall":
      return history.recall(ask.hash, ctx);
    case "message": {
      const message = history.unseen.get(ask.key);
      return message && { ...message, images: message.images.slice(ask.skip) };
    }
    case "models":
      return ctx.modelRegistry
        .getAvailable()
        .map(({ provider, id, api, input }) => ({ provider, id, api, input }));
    case "select":
      return ctx.ui.select(ask.title, ask.options);
    case "confirm":
      return (
        ctx.hasUI &&
        ctx.ui.confirm("pi-vision", ask.question, { signal, timeout: TIME_TO_CONFIRM_MS })
      );
    case "login":
    case "complete":
      return useModel(ask, signal, ctx);
  }
}

async function useModel(
  ask: LoginAsk | CompleteAsk,
  signal: AbortSignal,
  { modelRegistry: registry, sessionManager }: ExtensionContext,
): Promise<unknown> {
  const model = registry.find(ask.provider, ask.id);
  if (!model) return null;
  const auth = await registry.getApiKeyAndHeaders(model);
  if (!auth.ok) return auth;
  // A login can move the endpoint; 0.83 says so only through getProviderAuth.
  const baseUrl =
    auth.baseUrl ?? (await registry.getProviderAuth(model.provider))?.auth.baseUrl ?? model.baseUrl;
  if (ask.kind === "login") {
    const { api, input, cost } = model;
    return { ...auth, baseUrl, api, input, cost, oauth: registry.isUsingOAuth(model) };
  }

  const message: UserMessage = { role: "user", content: ask.content, timestamp: Date.now() };
  const context = { systemPrompt: ask.system, messages: [message] };
  const sessionId = sessionManager.getSessionId();
  const options = {
    sessionId,
    // A picture is sent once, and must not take the conversation's place in a provider's cache.
    cacheRetention: "none" as const,
    onPayload: (payload: unknown) => withDefaults(payload, ask.extraBody),
    maxTokens: ask.maxTokens,
    maxRetries: 0,
    signal: AbortSignal.any([signal, AbortSignal.timeout(ask.timeoutMs)]),
  };
  if (typeof registry.streamSimple === "function") {
    return registry.streamSimple(model, context, options).result();
  }
  const { completeSimple } = await import("@earendil-works/pi-ai/compat");
  // Pi 0.83 adds this header in its agent loop, which a call of ours does not pass through.
  const isOpenCode = model.provider.startsWith("opencode") || baseUrl.includes("//opencode.ai/");
  const headers = { ...(isOpenCode && { "x-opencode-session": sessionId }), ...auth.headers };
  return completeSimple({ ...model, baseUrl }, context, { ...auth, ...options, headers });
}

/** Adds what `value` lacks, at any depth. What Pi has set, such as routing rules, stays. */
function withDefaults(value: unknown, defaults: unknown): unknown {
  if (!isObject(value) || !isObject(defaults)) return value ?? defaults ?? undefined;
  const merged = { ...value };
  for (const [key, fallback] of Object.entries(defaults)) {
    merged[key] = withDefaults(value[key], fallback);
  }
  return merged;
}

function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
