// Written by `pi-vision install`; edits are overwritten. Answers what the daemon can only learn from Pi.
import type { UserMessage } from "@earendil-works/pi-ai";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { type History, storedEntries } from "./history.ts";

type Ask =
  | { kind: "env"; names: string[] }
  | { kind: "entries" | "models" }
  | { kind: "recall"; hash: string }
  | { kind: "select"; title: string; options: string[] }
  | { kind: "login"; provider: string; id: string }
  | {
      kind: "complete";
      provider: string;
      id: string;
      system: string;
      content: UserMessage["content"];
      maxTokens: number;
      timeoutMs: number;
    };

export async function answer(
  ask: Ask,
  signal: AbortSignal,
  ctx: ExtensionContext,
  history: History,
): Promise<unknown> {
  const registry = ctx.modelRegistry;
  switch (ask.kind) {
    case "env":
      return Object.fromEntries(ask.names.map((name) => [name, process.env[name]]));
    case "entries":
      return storedEntries(ctx).filter(({ kind }) => kind === "answer" || kind === "cleared");
    case "recall":
      return history.recall(ask.hash, ctx);
    case "models":
      return registry
        .getAvailable()
        .map(({ provider, id, api, input }) => ({ provider, id, api, input }));
    case "select":
      return ctx.ui.select(ask.title, ask.options);
  }
  const model = registry.find(ask.provider, ask.id);
  if (!model) return null;
  const auth = await registry.getApiKeyAndHeaders(model);
  if (!auth.ok) return auth;
  // A login can move the endpoint; 0.83 says so only through getProviderAuth.
  const baseUrl =
    auth.baseUrl ?? (await registry.getProviderAuth(model.provider))?.auth.baseUrl ?? model.baseUrl;
  if (ask.kind === "login")
    return {
      ...auth,
      baseUrl,
      api: model.api,
      input: model.input,
      cost: model.cost,
      oauth: registry.isUsingOAuth(model),
    };

  const context = {
    systemPrompt: ask.system,
    messages: [{ role: "user" as const, content: ask.content, timestamp: Date.now() }],
  };
  const options = {
    maxTokens: ask.maxTokens,
    maxRetries: 0,
    signal: AbortSignal.any([signal, AbortSignal.timeout(ask.timeoutMs)]),
  };
  if (typeof registry.streamSimple === "function")
    return registry.streamSimple(model, context, options).result();
  const { completeSimple } = await import("@earendil-works/pi-ai/compat");
  return completeSimple({ ...model, baseUrl }, context, { ...auth, ...options });
}
