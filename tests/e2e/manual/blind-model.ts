// A text-only model in all three protocols. Like the real ones, it refuses any request with an image.
import { once } from "node:events";
import http from "node:http";
import { text } from "node:stream/consumers";

const stream = (events) =>
  events
    .map((it) => `${it.type ? `event: ${it.type}\n` : ""}data: ${JSON.stringify(it)}\n\n`)
    .join("");

const REPLIES = {
  messages: (id, call, tokens) => [
    {
      type: "message_start",
      message: {
        id,
        role: "assistant",
        content: [],
        usage: { input_tokens: tokens, output_tokens: 1 },
      },
    },
    {
      type: "content_block_start",
      index: 0,
      content_block: call
        ? { type: "tool_use", id, name: call.name, input: {} }
        : { type: "text", text: "" },
    },
    {
      type: "content_block_delta",
      index: 0,
      delta: call
        ? { type: "input_json_delta", partial_json: call.arguments }
        : { type: "text_delta", text: "Noted." },
    },
    { type: "content_block_stop", index: 0 },
    {
      type: "message_delta",
      delta: { stop_reason: call ? "tool_use" : "end_turn" },
      usage: { output_tokens: 1 },
    },
    { type: "message_stop" },
  ],
  responses(id, call, tokens) {
    const said = {
      type: "message",
      role: "assistant",
      content: [{ type: "output_text", text: "Noted." }],
    };
    const item = call ? { type: "function_call", call_id: id, ...call } : said;
    const usage = { input_tokens: tokens, output_tokens: 1, total_tokens: tokens + 1 };
    return [
      { type: "response.output_item.done", output_index: 0, item },
      { type: "response.completed", response: { id, usage } },
    ];
  },
  completions(id, call, tokens) {
    const delta = call
      ? { tool_calls: [{ index: 0, id, type: "function", function: call }] }
      : { content: "Noted." };
    const usage = { prompt_tokens: tokens, completion_tokens: 1, total_tokens: tokens + 1 };
    return [{ choices: [{ index: 0, delta, finish_reason: call ? "tool_calls" : "stop" }], usage }];
  },
};

/** `script` holds the tool calls to make, as `{name, input, namespace?, tokens?}` or a function that gives one. */
export async function blindModel(t) {
  const model = { received: [], refused: 0, script: [] };
  const server = http.createServer(async (incoming, response) => {
    const body = await text(incoming);
    const reply = REPLIES[incoming.url.split("?")[0].split("/").at(-1)];
    if (!reply || incoming.method !== "POST") return response.writeHead(404).end("{}");
    if (/"type":"(image|input_image|image_url|document|file)"|[\w+/]{2000}/.test(body)) {
      model.refused++;
      return response.writeHead(400).end('{"error":{"message":"This model takes no images"}}');
    }
    model.received.push(body);
    let step = JSON.parse(body).tools?.length ? model.script.shift() : undefined;
    if (typeof step === "function") step = step(body);
    const call = step && {
      name: step.name,
      namespace: step.namespace,
      arguments: JSON.stringify(step.input),
    };
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.end(stream(reply(`id_${model.received.length}`, call, step?.tokens ?? 100)));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => (server.closeAllConnections(), server.close()));
  return Object.assign(model, { url: `http://127.0.0.1:${server.address().port}` });
}
