// A loopback server that plays the text-only main model and the vision model. Only models are scripted.
import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import { buffer } from "node:stream/consumers";

export const completion = (message, finish_reason = "stop", more = {}) => ({
  choices: [
    { message: typeof message === "string" ? { content: message } : message, finish_reason },
  ],
  usage: { prompt_tokens: 100, completion_tokens: 20 },
  ...more,
});
export const HANG = () => new Promise(() => {});
export const events = (...items) =>
  items
    .map((item) => `data: ${typeof item === "string" ? item : JSON.stringify(item)}\n\n`)
    .join("");

function describe(incoming, body) {
  const messages = body.messages ?? body.contents ?? [];
  const partsOf = ({ content, parts }) =>
    parts ?? (typeof content === "string" ? [{ text: content }] : (content ?? []));
  const texts = messages.map((message) =>
    partsOf(message)
      .flatMap((part) => part.text ?? [])
      .join("\n"),
  );
  const images = messages
    .flatMap(partsOf)
    .flatMap(
      (part) =>
        part.image_url?.url.split(",")[1] ?? part.source?.data ?? part.inlineData?.data ?? [],
    );
  return {
    url: incoming.url,
    headers: incoming.headers,
    port: incoming.socket.remotePort,
    body,
    texts,
    text: texts.join("\n"),
    images: images.map((data) => Buffer.from(data, "base64")),
    tools: (body.tools ?? []).map((tool) => tool.function?.name),
    closed: false,
  };
}

export class Models {
  main = [];
  vision = [];
  /** Taken in turn by vision requests: text, a body, `{status, body, headers}`, or a function that gives one. */
  visionScript = [];
  /** Taken in turn by main requests: text, `[tool, arguments]`, `{toolCalls}`, `{status}`, or a function that gives one. */
  mainScript = [];
  /** Each answer differs, so a second call for one picture shows. */
  usualAnswer = (_request) => `OBSERVED-${this.vision.length}.`;
  usualReply = (_request) => "Done.";

  static async start(t, tls?) {
    const models = new Models();
    const handle = (incoming, response) =>
      models.handle(incoming, response).catch(() => response.destroy());
    const server = (tls ? https.createServer(tls, handle) : http.createServer(handle)).listen({
      port: 0,
      host: "127.0.0.1",
      backlog: 1024,
    });
    await once(server, "listening");
    t.after(() => (server.closeAllConnections(), server.close()));
    return Object.assign(models, {
      server,
      url: `${tls ? "https" : "http"}://127.0.0.1:${server.address().port}/v1`,
    });
  }

  async handle(incoming, response) {
    const request = describe(incoming, JSON.parse((await buffer(incoming)).toString() || "{}"));
    response.on("close", () => (request.closed = true));
    const isMain = ["text", "multimodal"].includes(request.body.model);
    (isMain ? this.main : this.vision).push(request);
    let step = isMain
      ? (this.mainScript.shift() ?? this.usualReply)
      : (this.visionScript.shift() ?? this.usualAnswer);
    if (typeof step === "function") step = await step(request, response);
    if (!step.status)
      step = { status: 200, body: isMain ? this.mainBody(step) : visionBody(step, request) };
    const isText = typeof step.body === "string";
    response.writeHead(step.status, {
      "content-type": isText ? "text/event-stream" : "application/json",
      ...step.headers,
    });
    response.end(isText ? step.body : JSON.stringify(step.body ?? {}));
  }

  mainBody(step) {
    const calls = (step.toolCalls ?? (Array.isArray(step) ? [step] : [])).map(
      ([name, given], index) => ({
        index,
        id: `call_${this.main.length}${"x".repeat(index)}`,
        type: "function",
        function: { name, arguments: JSON.stringify(given) },
      }),
    );
    const call = calls.length > 0;
    const delta = { role: "assistant", ...(call ? { tool_calls: calls } : { content: step }) };
    return events(
      { choices: [{ index: 0, delta }] },
      { choices: [{ index: 0, delta: {}, finish_reason: call ? "tool_calls" : "stop" }] },
      "[DONE]",
    );
  }
}

function visionBody(step, { url, body }) {
  if (url.includes("/messages") && typeof step === "string") {
    const usage = { input_tokens: 100, output_tokens: 20 };
    const content = [{ type: "text", text: step }];
    if (!body.stream) return { content, stop_reason: "end_turn", usage };
    return [
      { type: "message_start", message: { id: "m", content: [], usage } },
      { type: "content_block_start", index: 0, content_block: { type: "text", text: "" } },
      { type: "content_block_delta", index: 0, delta: { type: "text_delta", text: step } },
      { type: "content_block_stop", index: 0 },
      { type: "message_delta", delta: { stop_reason: "end_turn" }, usage },
      { type: "message_stop" },
    ]
      .map((event) => `event: ${event.type}\n${events(event)}`)
      .join("");
  }
  const usageMetadata = { promptTokenCount: 100, candidatesTokenCount: 20 };
  if (url.includes("GenerateContent"))
    return events({
      candidates: [{ content: { parts: [{ text: step }] }, finishReason: "STOP" }],
      usageMetadata,
    });
  const whole = typeof step === "string" ? completion(step) : step;
  if (!body.stream) return whole;
  const choices = whole.choices.map(({ message, ...rest }) => ({ delta: message, ...rest }));
  return events({ ...whole, choices }, "[DONE]");
}
