// Written by `pi-vision install`; edits are overwritten.
// Pi loads its client for the main model at the first request, which takes some 30 ms. While a
// picture is being read, there is time for that.
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";

/** By then the daemon no longer needs the processor. */
const AFTER_MS = 400;
/** These are known to stop at an aborted signal, before they send anything. */
const APIS = ["openai-completions", "openai-responses", "anthropic-messages"];

let isWarm = false;

export function warmUpSoon({ model }: ExtensionContext): void {
  if (isWarm || !model || !APIS.includes(model.api)) return;
  isWarm = true;
  const standIn = { ...model, provider: "none", baseUrl: "http://127.0.0.1:1", headers: undefined };
  const warmUp = async (): Promise<void> => {
    const { completeSimple } = await import("@earendil-works/pi-ai/compat");
    await completeSimple(
      standIn,
      { messages: [] },
      { apiKey: "none", signal: AbortSignal.abort() },
    );
    await (await fetch("data:,", { method: "POST", body: "" })).text();
  };
  setTimeout(() => void warmUp().catch(() => undefined), AFTER_MS).unref();
}
