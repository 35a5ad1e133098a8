// Calls to models through the built binary. What providers reply is in src/vision/replays.json.
import assert from "node:assert/strict";

import { test } from "node:test";
import { HANG, Models } from "./support/models.ts";
import { png } from "./support/png.ts";
import { OCR_WEIGHTS, SAMPLE, until, World } from "./support/world.ts";

const error = (status, message, more = {}, headers = { "retry-after-ms": "1" }) => ({
  status,
  headers,
  body: { error: { message, ...more } },
});

test("a corrected token limit is remembered", async (t) => {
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
  assert.equal((await world.json(["show", SAMPLE])).results[0].text, "OBSERVED-2.");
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
  const secure = await Models.start(t, world.certify());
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
