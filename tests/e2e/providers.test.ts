// What providers really send, replayed against `describe`.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { completion, events, HANG, Models } from "./support/models.ts";
import { png } from "./support/png.ts";
import { OCR_WEIGHTS, SAMPLE, until, World } from "./support/world.ts";

const error = (status, message, more = {}, headers = { "retry-after-ms": "1" }) => ({
  status,
  headers,
  body: { error: { message, ...more } },
});
const raw = (body, status = 200) => ({ status, body });
const gemini = (quotaId, message = "You exceeded your current quota") =>
  raw(
    [
      {
        error: {
          code: 429,
          message,
          details: [{ violations: [{ quotaId }] }, { retryDelay: "0.01s" }],
        },
      },
    ],
    429,
  );
const anthropic = (status, type, message, more = {}) => ({
  status,
  headers: { "retry-after": "0" },
  body: { type: "error", error: { type, message, ...more } },
});
const delta = (content, finish_reason?) => ({ choices: [{ delta: { content }, finish_reason }] });
const thinking = completion({ content: "", reasoning_content: "THINKING" }, "length");

/** Name, the replies in order, and the text or error that results. Each reply must be asked for, and no more. */
const REPLAYS = [
  [
    "OpenAI takes no images",
    [error(400, "Invalid content type. image_url is only supported by certain models.")],
    /^MODEL_NO_IMAGE/,
  ],
  [
    "OpenRouter takes no images",
    [error(404, "No endpoints found that support image input")],
    /^MODEL_NO_IMAGE/,
  ],
  [
    "DeepSeek untagged",
    [raw("Failed to deserialize: data did not match any variant of untagged enum Content", 422)],
    /^MODEL_NO_IMAGE/,
  ],
  [
    "DeepSeek variant",
    [error(400, "unknown variant `image_url`, expected `text`")],
    /^MODEL_NO_IMAGE/,
  ],
  [
    "Zhipu takes no images",
    [error(400, "messages.content.type 参数非法，取值范围 ['text']", { code: "1210" })],
    /^MODEL_NO_IMAGE/,
  ],
  [
    "Ollama takes no images",
    [error(400, "this model does not support image input")],
    /^MODEL_NO_IMAGE/,
  ],
  [
    "llama.cpp without a projector",
    [error(500, "image input is not supported - hint: provide the mmproj")],
    /^MODEL_NO_IMAGE/,
  ],
  [
    "vLLM, flat",
    [raw({ object: "error", message: "At most 0 image(s) may be provided in one request." }, 400)],
    /^MODEL_NO_IMAGE/,
  ],
  ["vLLM, text model", [error(400, "x is not a multimodal model")], /^MODEL_NO_IMAGE/],
  ["LM Studio, as a 200", [raw({ error: "Vision add-on is not loaded" })], /^MODEL_NO_IMAGE/],
  [
    "an unsupported format is not a blind model",
    [error(400, "This image format is not supported")],
    /^HTTP_ERROR/,
  ],
  [
    "xAI, flat",
    [raw({ code: "invalid_image", error: "Image is too small" }, 400)],
    /^INVALID_IMAGE.*too small/,
  ],
  [
    "llama.cpp cannot load it",
    [error(400, "Failed to load image or audio file")],
    /^INVALID_IMAGE/,
  ],
  [
    "LM Studio cannot load it",
    [raw({ error: "'url' field must be a base64 encoded image." }, 400)],
    /^INVALID_IMAGE/,
  ],
  ["DashScope minimum", [error(400, "height:1 must be larger than 10")], /^INVALID_IMAGE/],
  [
    "llama.cpp context",
    [
      error(400, "request (4144 tokens) exceeds the available context size", {
        type: "exceed_context_size_error",
      }),
    ],
    /^IMAGE_TOO_LARGE.*maxImageEdge/,
  ],
  ["Anthropic 413", [anthropic(413, "request_too_large", "Too big")], /^IMAGE_TOO_LARGE/],
  ["401", [error(401, "No")], /^AUTH.*apiKey/],
  [
    "Gemini's bad key",
    [raw([{ error: { code: 400, message: "API key not valid." } }], 400)],
    /^AUTH/,
  ],
  [
    "Gemini's unknown field",
    [raw([{ error: { code: 400, message: 'Unknown name "foo"' } }], 400)],
    /^HTTP_ERROR.*Unknown name/,
  ],
  [
    "OpenAI billing",
    [error(429, "You exceeded your current quota", { code: "insufficient_quota" })],
    /^RATE_LIMIT.*billing/,
  ],
  [
    "DashScope throttle",
    [error(429, "Allocated quota exceeded", { code: "insufficient_quota" }), "A"],
    /^A$/,
  ],
  ["Gemini per minute", [gemini("RequestsPerMinute"), "A"], /^A$/],
  ["Gemini per day", [gemini("RequestsPerDay")], /^RATE_LIMIT.*billing/],
  [
    "Gemini limit 0",
    [gemini("RequestsPerMinute", "Quota exceeded, limit: 0")],
    /^RATE_LIMIT.*billing/,
  ],
  ["Zhipu balance", [error(429, "余额不足", { code: "1113" })], /^RATE_LIMIT.*billing/],
  ["Zhipu locked", [error(429, "locked", { code: "1112" })], /^AUTH/],
  ["Zhipu concurrency", [error(429, "busy", { code: "1302" }), "A"], /^A$/],
  [
    "Anthropic overloaded",
    [
      anthropic(529, "overloaded_error", "Overloaded"),
      anthropic(429, "rate_limit_error", "Slow"),
      "A",
    ],
    /^A$/,
  ],
  [
    "Anthropic spend limit",
    [
      anthropic(429, "rate_limit_error", "No", {
        details: { error_code: "enforced_spend_limit_reached" },
      }),
    ],
    /billing/,
  ],
  [
    "Anthropic credit",
    [anthropic(400, "invalid_request_error", "Your credit balance is too low")],
    /billing/,
  ],
  [
    "Anthropic own limit",
    [anthropic(400, "invalid_request_error", "You have reached your specified API usage limits")],
    /billing/,
  ],
  ["OpenRouter 402", [error(402, "No credit")], /billing/],
  ["OpenRouter moderation", [error(403, "Your input was flagged")], /^HTTP_ERROR.*content filter/],
  [
    "OpenRouter outages",
    [error(408, "x"), error(502, "x"), error(503, "no route")],
    /^HTTP_ERROR.*no route/,
  ],
  ["OpenRouter inside a 200", [error(200, "down", { code: 502 }), "A"], /^A$/],
  [
    "DashScope moderation",
    [error(400, "Inappropriate", { code: "DataInspectionFailed" })],
    /content filter/,
  ],
  [
    "delay headers, in order",
    [
      error(503, "x", {}, { "x-ms-retry-after-ms": "1", "retry-after": "9999" }),
      error(429, "x", {}, { "retry-after": new Date(0).toUTCString() }),
      "A",
    ],
    /^A$/,
  ],
  ["a delay past the deadline", [error(429, "x", {}, { "retry-after": "9999" })], /^RATE_LIMIT/],
  ["a dropped connection", [(_request, response) => (response.destroy(), HANG()), "A"], /^A$/],
  [
    "a stream despite stream:false",
    [raw(events(delta("A"), delta("B", "stop"), "[DONE]"))],
    /^AB$/,
  ],
  ["a stream that just stops", [raw(events(delta("A")))], /^A.*cut off/],
  ["a whole completion behind data:", [raw(`data:${JSON.stringify(completion("A"))}`)], /^A$/],
  ["[DONE] stuck on the end", [raw(`${JSON.stringify(completion("A"))}data: [DONE]`)], /^A$/],
  ["an error as content", [completion("Out of memory", "error")], /^HTTP_ERROR.*Out of memory/],
  [
    "content as parts",
    [
      completion({
        content: [
          { type: "thinking", thinking: [{ type: "text", text: "THINKING" }] },
          { type: "text", text: "A" },
        ],
      }),
    ],
    /^A$/,
  ],
  [
    "the answer misfiled as reasoning",
    [completion({ content: null, reasoning_content: "A" })],
    /^A$/,
  ],
  [
    "thinking beside the answer",
    [completion({ content: "A", reasoning: "THINKING", reasoning_content: "THINKING" })],
    /^A$/,
  ],
  ["only thinking", [completion({ content: "", reasoning: "THINKING" })], /^EMPTY_RESPONSE/],
  ["inline thinking", ["<think>THINKING</think>\n<|begin_of_box|>A<|end_of_box|>"], /^A$/],
  ["a closing tag in code", ['x.split("</think>")'], /^x\.split\("<\/think>"\)$/],
  [
    "a full context, for this picture only",
    [
      error(400, "'max_tokens' is too large. The maximum context length is 8192"),
      ({ body }) => `${body.max_tokens}`,
    ],
    /^1024$/,
  ],
  ["only the closing tag", ["THINKING</think>A"], /^A$/],
  ["an answer that quotes the tags", ["It shows <think>x</think>"], /^It shows <think>x<\/think>$/],
  ["thinking takes the budget once", [thinking, ({ body }) => `${body.max_tokens}`], /^16384$/],
  [
    "thinking takes it twice",
    [completion("<think>THINKING", "length"), thinking],
    /^EMPTY_RESPONSE.*maxTokens/,
  ],
  [
    "length with no tokens",
    [completion("", "length", { usage: { completion_tokens: 0 } })],
    /^EMPTY_RESPONSE.*not have loaded/,
  ],
  ["cut off, with no usage", [completion("A", "length", { usage: undefined })], /^A.*cut off/],
  ["Azure's old finish reason", [completion("A", { type: "max_tokens" })], /^A.*cut off/],
  ["filtered midway", [completion("A", "content_filter")], /^A.*cut off/],
  ["a refusal", [completion({ content: null, refusal: "No" })], /^EMPTY_RESPONSE.*refused/],
  [
    "recitation",
    [completion({ content: null }, "content_filter: RECITATION")],
    /^EMPTY_RESPONSE.*refused/,
  ],
  [
    "Anthropic blocks",
    [
      {
        content: [
          { type: "thinking", thinking: "THINKING" },
          { type: "text", text: "A" },
        ],
        stop_reason: "model_context_window_exceeded",
      },
    ],
    /^A.*cut off/,
  ],
  ["Anthropic refusal", [{ content: [], stop_reason: "refusal" }], /^EMPTY_RESPONSE.*refused/],
  ["a login page", [raw("<html>Sign in</html>")], /^HTTP_ERROR.*not JSON/],
  ["over 1 MiB", ["A".repeat(1 << 20)], /^HTTP_ERROR.*1 MiB/],
  [
    "Zhipu's unnamed limit",
    [error(400, "API 调用参数有误", { code: "1210" }), ({ body }) => `${body.max_tokens}`],
    /^1024$/,
  ],
];

test("every known reply and error", async (t) => {
  const world = await World.create(t, { library: false });
  world.write("a.png", png(1));
  for (const [name, replies, expected] of REPLAYS) {
    await t.test(name, async () => {
      Object.assign(world.models, { vision: [], visionScript: [...replies] });
      const { text, notes, error } = await world.describe(["a.png"]);
      const outcome = error ? `${error.code} ${error.message}` : [text, ...notes].join(" ");
      assert.match(outcome, expected);
      assert.doesNotMatch(outcome, /THINKING/);
      assert.equal(world.models.vision.length, replies.length);
    });
  }
});

test("a mended token limit is remembered", async (t) => {
  const world = await World.create(t);
  world.models.visionScript.push(
    error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.", {
      code: "unsupported_parameter",
    }),
    error(400, "max_completion_tokens参数非法：限制数值范围[1,2048]", { code: "1210" }),
  );
  for (const seed of [1, 2]) await world.describe([world.write("a.png", png(seed))]);
  const limits = world.models.vision.map(({ body }) => [
    body.max_tokens,
    body.max_completion_tokens,
  ]);
  assert.deepEqual(limits, [
    [4096, undefined],
    [undefined, 4096],
    [undefined, 2048],
    [undefined, 2048],
  ]);
});

test("each protocol gets its own request", async (t) => {
  const world = await World.create(t);
  const { url, vision } = world.models;
  const sentWith = async (config) => {
    world.configure(config);
    assert.equal((await world.describe(["-", "--force"], { input: png(1) })).error, null);
    return vision.at(-1);
  };
  const plain = await sentWith({
    apiKey: null,
    imageDetail: "high",
    extraBody: { enable_thinking: false },
    headers: { "X-Title": "Mine" },
  });
  assert.deepEqual(
    { ...plain.body, messages: 0 },
    { model: "vision", stream: false, max_tokens: 4096, messages: 0, enable_thinking: false },
  );
  assert.deepEqual(
    [
      plain.headers.authorization,
      plain.headers["x-title"],
      plain.body.messages[1].content[1].image_url.detail,
    ],
    [undefined, "Mine", "high"],
  );
  const azure = await sentWith({
    baseUrl: `${url}/openai/deployments/d?api-version=2024-10-21`,
    maxTokensField: "max_completion_tokens",
  });
  assert.deepEqual(
    [azure.url, azure.headers["api-key"], azure.body.max_completion_tokens],
    ["/v1/openai/deployments/d/chat/completions?api-version=2024-10-21", "test-key", 4096],
  );
  const claude = await sentWith({ provider: "anthropic" });
  assert.deepEqual(
    [claude.url, claude.headers["x-api-key"], claude.headers["anthropic-version"]],
    ["/v1/messages", "test-key", "2023-06-01"],
  );
  assert.deepEqual(
    [claude.body.messages[0].content.map(({ type }) => type), typeof claude.body.system],
    [["image", "text"], "string"],
  );
});

test("a baseUrl is never passed over for one of Pi's providers", async (t) => {
  const world = await World.create(t, { provider: "mock", model: "eye" });
  assert.match(
    (await (await world.pi("1.11")).ask("What?", [png(1)])).text,
    /CONFIG\n"provider" in .* does not take a baseUrl/,
  );
  assert.equal(world.models.vision.length, 0);
});

test("fallbacks get only their own credentials, and a model that keeps failing is skipped", async (t) => {
  const second = await Models.start(t);
  const world = await World.create(t, {
    maxConcurrentRequests: 1,
    headers: { "X-Mine": "main" },
    fallbacks: [
      { provider: "pi", model: "a/b" },
      { model: "spare", baseUrl: second.url },
    ],
  });
  world.models.usualAnswer = () => error(401, "No");
  const { results } = await world.json([
    "describe",
    ...[1, 2, 3, 4, 5, 6, 7, 8].map((seed) => world.write(`${seed}.png`, png(seed))),
  ]);
  assert.ok(
    results.every(
      ({ model, notes }) =>
        model === "openai-compatible/spare" &&
        /vision did not answer\. AUTH.*a\/b did not answer\. CONFIG/.test(notes.join()),
    ),
  );
  assert.ok(world.models.vision.length <= 4 && /Skipped for a minute/.test(results[7].notes[0]));
  assert.ok(second.vision.every(({ headers }) => !headers.authorization && !headers["x-mine"]));
});

test("OCR is the last resort, and is not kept as the model's answer", async (t) => {
  const world = await World.create(t, { ocrModelDir: OCR_WEIGHTS });
  world.models.visionScript.push(error(401, "No"));
  const { model, text, notes } = await world.describe([SAMPLE]);
  assert.match([model, notes[0], text].join(" "), /^local\/ocr .*did not answer\. AUTH[^]*E0382/);
  assert.equal((await world.describe([SAMPLE])).text, "OBSERVED-2.");
});

test("the deadline covers a reply that drips, and the failure is not kept", async (t) => {
  const world = await World.create(t, { timeout: 1500 });
  world.models.visionScript.push((_request, response) => {
    const drip = setInterval(() => response.write(" "), 50);
    response.on("close", () => clearInterval(drip));
    return HANG();
  });
  assert.equal((await world.describe([world.write("a.png", png(1))])).error.code, "TIMEOUT");
  await until(() => world.models.vision[0].closed);
  assert.equal((await world.describe(["a.png"])).text, "OBSERVED-2.");
});

test("redirects are refused, and proxies apply to remote endpoints only", async (t) => {
  const [world, other] = [await World.create(t), await Models.start(t)];
  const env = { HTTP_PROXY: new URL(other.url).origin, ALL_PROXY: new URL(other.url).origin };
  world.write("a.png", png(1));
  world.models.visionScript.push({
    status: 307,
    headers: { location: `${other.url}/chat/completions` },
  });
  assert.equal((await world.describe(["a.png"], { env })).error.code, "REDIRECT_BLOCKED");
  world.configure({ baseUrl: "http://vision.invalid/v1" });
  assert.match((await world.describe(["a.png"], { env })).error.message, /unencrypted/);
  assert.equal(other.vision.length, 0);
  world.configure({ baseUrl: "http://vision.invalid/v1", requireHttps: false });
  await world.describe(["a.png"], { env });
  assert.deepEqual(
    other.vision.map(({ url }) => url),
    ["http://vision.invalid/v1/chat/completions"],
  );
});

test("a CA in SSL_CERT_FILE is trusted for its own caller only, over one early connection", async (t) => {
  const world = await World.create(t);
  const issue = (name, ...more) =>
    execFileSync(
      "openssl",
      [
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        "-subj",
        `/CN=${name}`,
        "-keyout",
        `${name}.key`,
        "-out",
        `${name}.pem`,
        ...more,
      ],
      { cwd: world.cwd, stdio: "ignore" },
    );
  issue("ca");
  issue(
    "leaf",
    "-CA",
    "ca.pem",
    "-CAkey",
    "ca.key",
    "-addext",
    "subjectAltName=IP:127.0.0.1",
    "-addext",
    "basicConstraints=CA:FALSE",
  );
  const secure = await Models.start(t, {
    key: fs.readFileSync(join(world.cwd, "leaf.key")),
    cert: fs.readFileSync(join(world.cwd, "leaf.pem")),
  });
  let connections = 0;
  secure.server.on("connection", () => connections++);
  world.configure({ baseUrl: secure.url });
  const trusting = await world.pi("1.11", { env: { SSL_CERT_FILE: "ca.pem" } });

  await trusting.ask("Damaged", [png(1).subarray(0, 70)]);
  await until(
    () => connections === 1,
    "a connection opens before the picture is found to be damaged",
  );
  await trusting.ask("One", [png(1)]);
  const opened = connections;
  assert.match((await trusting.ask("Two", [png(2)])).text, /OBSERVED-1[^]*OBSERVED-2/);
  assert.deepEqual([connections, secure.vision.length], [opened, 2]);
  assert.match(
    (await (await world.pi("1.11")).ask("Three", [png(3)])).text,
    /NETWORK\n.*certificate.*SSL_CERT_FILE/,
  );
});

test("no secret, however short, reaches any output or file", async (t) => {
  const secrets = { KEY: "z9q", HEADER: "planted-in-header", SPARE: "planted-in-fallback" };
  const world = await World.create(t);
  const baseUrl = `${world.models.url}?token=planted-in-query`;
  world.configure({
    apiKey: "$KEY",
    baseUrl: "$URL",
    headers: { "X-Auth": "${HEADER}" },
    fallbacks: [{ model: "spare", baseUrl: world.models.url, apiKey: "$SPARE" }],
  });
  const env = { ...secrets, URL: baseUrl };
  world.models.usualAnswer = ({ headers, url, body }) => {
    const echo = JSON.stringify([headers.authorization, headers["x-auth"], url]);
    return body.model === "spare"
      ? echo
      : error(400, echo + JSON.stringify(body.messages[1].content[1]));
  };
  world.write("a.png", png(1));
  const pi = await world.pi("1.11", { env });
  const outputs = [
    (await pi.ask("a.png")).text,
    await pi.command("/vision status"),
    await pi.command("/vision test"),
    pi.stderr,
    JSON.stringify(pi.events),
  ];
  for (const args of [
    ["describe", "a.png"],
    ["doctor"],
    ["read", ".", "--force"],
    ["status"],
    ["export", "-o", "~/all.json"],
  ])
    outputs.push(JSON.stringify(await world.cli(args, { env })));
  assert.match(outputs[0], /Bearer \*\*\*/);
  for (const secret of ["z9q", "planted-in", png(1).toString("base64").slice(0, 60)]) {
    assert.deepEqual(
      [outputs.filter((output) => output.includes(secret)), world.filesHolding(secret)],
      [[], []],
      secret,
    );
  }
});

test("doctor passes a model that reads its digits, and fails a gateway that drops the image", async (t) => {
  const world = await World.create(t, { provider: "local", ocrModelDir: OCR_WEIGHTS });
  await world.install();
  assert.equal((await world.cli(["doctor"])).code, 0);
  world.configure({ fallbacks: [{ model: "local/ocr" }], ocrModelDir: OCR_WEIGHTS, timeOut: 5 });
  const { code, stdout } = await world.cli(["doctor"]);
  assert.equal(code, 1);
  assert.match(
    stdout,
    /Did you mean "timeout"[^]*ok +shim[^]*ok +daemon[^]*FAIL +openai-compatible\/vision: MODEL_NO_IMAGE.*drop images[^]*ok +local\/ocr: read the digits/,
  );
});
