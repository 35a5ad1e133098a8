// The built binary's proxy, an upstream that records bytes, and requests in the three protocols.
import { spawn } from "node:child_process";
import { once } from "node:events";
import http from "node:http";
import { createInterface } from "node:readline";
import { buffer } from "node:stream/consumers";

/** `reply` may be replaced. Each request is kept in `received`. */
export async function upstream(t) {
  const self = { received: [], reply: (_request, response) => response.end("{}") };
  const server = http.createServer(async (incoming, response) => {
    const { method, url, headers } = incoming;
    const bytes = await buffer(incoming);
    const request = { method, url, headers, bytes, text: String(bytes), closed: false };
    response.on("close", () => (request.closed = true));
    self.received.push(request);
    self.reply(request, response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => (server.closeAllConnections(), server.close()));
  return Object.assign(self, { url: `http://127.0.0.1:${server.address().port}/api` });
}

export async function startProxy(world, target, ...args) {
  const line = ["proxy", "--upstream", target.url, "--json", ...args];
  const child = spawn(world.binary, line, { cwd: world.cwd, env: world.env });
  const exited = once(child, "exit");
  const stop = () => (child.kill(), exited);
  world.cleanups.push(stop);
  const { url } = JSON.parse((await once(createInterface(child.stdout), "line"))[0]);
  /** Resolves with what the upstream got for it. */
  const pass = async (route, body, headers = {}) => {
    const bytes = Buffer.isBuffer(body) ? body : JSON.stringify(body);
    await buffer(await send(`${url}${route}`, { headers }, bytes));
    return target.received.at(-1);
  };
  return { url, pid: child.pid, stop, pass };
}

/** Not `fetch`, which adds headers and forbids some. */
export function send(url, options = {}, body?) {
  return new Promise((resolve, reject) =>
    http
      .request(url, { method: "POST", agent: false, ...options }, resolve)
      .on("error", reject)
      .end(body),
  );
}

const dataUrl = (bytes, mime = "image/png") => `data:${mime};base64,${bytes.toString("base64")}`;
const source = (bytes, media_type) => ({
  type: "base64",
  media_type,
  data: bytes.toString("base64"),
});
const text = (words) => ({ type: "text", text: words });

/** `tool` gives a call with this path, and its result with this picture. */
export const PROTOCOLS = {
  messages: {
    route: "/v1/messages?beta=true",
    request: (...messages) => ({ model: "blind", messages }),
    text,
    image: (bytes) => ({ type: "image", source: source(bytes, "image/png") }),
    link: (url) => ({ type: "image", source: { type: "url", url } }),
    pdf: (bytes) => ({ type: "document", source: source(bytes, "application/pdf") }),
    tool: (path, image) => [
      {
        role: "assistant",
        content: [{ type: "tool_use", id: "t", name: "Read", input: { file_path: path } }],
      },
      { role: "user", content: [{ type: "tool_result", tool_use_id: "t", content: [image] }] },
    ],
  },
  responses: {
    route: "/v1/responses",
    request: (...input) => ({ model: "blind", input }),
    text: (words) => ({ type: "input_text", text: words }),
    image: (bytes) => ({ type: "input_image", image_url: dataUrl(bytes), detail: "high" }),
    link: (url) => ({ type: "input_image", image_url: url }),
    pdf: (bytes) => ({ type: "input_file", file_data: dataUrl(bytes, "application/pdf") }),
    tool: (path, image) => [
      {
        type: "function_call",
        call_id: "t",
        name: "view_image",
        arguments: JSON.stringify({ path }),
      },
      { type: "function_call_output", call_id: "t", output: [image] },
    ],
  },
  chat: {
    route: "/v1/chat/completions",
    request: (...messages) => ({ model: "blind", messages }),
    text,
    image: (bytes) => ({ type: "image_url", image_url: { url: dataUrl(bytes) } }),
    link: (url) => ({ type: "image_url", image_url: { url } }),
    pdf: (bytes) => ({ type: "file", file: { file_data: dataUrl(bytes, "application/pdf") } }),
    tool: (filePath, image) => [
      {
        role: "assistant",
        tool_calls: [
          { id: "t", function: { name: "read", arguments: JSON.stringify({ filePath }) } },
        ],
      },
      { role: "tool", tool_call_id: "t", content: "Image read successfully" },
      { role: "user", content: [text("Attached media from tool result:"), image] },
    ],
  },
};

export const user = (...content) => ({ role: "user", content });
export const NEXT_TURN = [
  { role: "assistant", content: "I see." },
  { role: "user", content: "And now?" },
];
