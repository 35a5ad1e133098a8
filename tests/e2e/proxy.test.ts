// `pi-vision proxy`, between a client and an upstream that records every byte.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { text as readAll } from "node:stream/consumers";
import { test } from "node:test";
import zlib from "node:zlib";
import { HANG } from "./support/models.ts";
import { blank, png, sizeOf } from "./support/png.ts";
import { NEXT_TURN, PROTOCOLS, send, startProxy, upstream, user } from "./support/proxy.ts";
import { count, freePort, until, World } from "./support/world.ts";

async function setUp(t, config = {}) {
  const world = await World.create(t, config);
  const target = await upstream(t);
  return { world, target, vision: world.models.vision, proxy: await startProxy(world, target) };
}

const reportsIn = ({ text }) => text.match(/(<!-- pi-vision-handoff:v1|\(sha256:).*?(?<!\\)"/g);
const { route, request, image, text, tool } = PROTOCOLS.messages;

for (const [name, { route, request, text, image, link, pdf, tool }] of Object.entries(PROTOCOLS)) {
  test(`${name}: each image becomes one report, and stays it after a restart`, async (t) => {
    const { world, target, vision, proxy } = await setUp(t);
    const log = "```\nPASSWORD=1\n```";
    const history = [
      user(text("<system-reminder>PRIVATE</system-reminder>"), image(png(1)), text(`Why?\n${log}`)),
      ...tool("gone.png", image(png(2))),
    ];
    const first = await proxy.pass(route, request(...history), { authorization: "Bearer theirs" });
    assert.doesNotMatch(first.text, /base64|"image|input_image/);
    assert.deepEqual([first.url, first.headers.authorization], [`/api${route}`, "Bearer theirs"]);
    assert.deepEqual([count(first.text, "OBSERVED"), vision.length], [2, 2]);
    for (const call of vision) {
      assert.match(call.text, /<question>\nWhy\?\n/);
      assert.doesNotMatch(call.text, /PRIVATE|PASSWORD|Attached/);
      assert.equal(call.headers.authorization, "Bearer test-key");
    }

    await proxy.stop();
    world.configure({ model: "another" });
    const restarted = await startProxy(world, target);
    const later = await restarted.pass(route, request(...history, ...NEXT_TURN));
    assert.deepEqual([restarted.url, vision.length], [proxy.url, 2]);
    assert.ok(later.text.startsWith(first.text.slice(0, -2)));
    assert.deepEqual(world.filesHolding(png(1).toString("base64").slice(20, 80)), []);
  });

  test(`${name}: a link is not fetched, and a damaged file gets a note`, async (t) => {
    const { target, proxy } = await setUp(t);
    const blocks = [
      link(`${target.url}/a.png`),
      pdf(Buffer.from("%PDF-1.4")),
      image(png(1).subarray(0, 70)),
    ];
    const got = await proxy.pass(route, request(user(...blocks)));
    assert.match(got.text, /never fetched.*PDF.*INVALID_IMAGE/);
    assert.deepEqual([target.received.length, count(got.text, "base64")], [1, 0]);
  });

  test(`${name}: the original is read if it is the same picture`, async (t) => {
    const { world, vision, proxy } = await setUp(t);
    world.write("big.png", png(1, 1920, 1200));
    world.write("other.png", png(2, 1920, 1080));
    const shrunk = blank(64, 40);
    for (const path of ["big.png", "other.png"])
      await proxy.pass(route, request(user(text(`See ${path}`)), ...tool(path, image(shrunk))));
    assert.deepEqual(
      vision.map(({ images }) => sizeOf(images[0])),
      ["1920x1200", "64x40"],
    );
  });
}

test("a request with no image comes out as it went in, whatever it is", async (t) => {
  const { proxy } = await setUp(t);
  let state = 7;
  const pick = (choices) => choices[(state = (state * 48271) % 2147483647) % choices.length];
  const space = () => pick(["", " ", "\r\n\t"]);
  const string = () =>
    pick(['"image_"', '"\\u56fe\\ud83d"', '"\\\\"', '"{\\"type\\":\\"image\\"}"', '"图"']);
  const key = () => pick(['"content"', '"type"', '"messages"', '"source"', '"input"', string()]);
  const some = (make) => Array.from({ length: pick([0, 1, 2, 3]) }, make).join(`,${space()}`);
  const value = (depth) =>
    pick([
      string,
      () => pick(["1.0", "1e400", "12345678901234567890", "null"]),
      () => (depth ? `[${some(() => value(depth - 1))}]` : "[]"),
      () => (depth ? `{${some(() => `${key()}${space()}:${value(depth - 1)}`)}}` : "{}"),
    ])();
  for (let run = 0; run < 200; run++) {
    const whole = `{"messages":${space()}[{"role":"user","content":[${some(() => value(4))}]}]}`;
    const body = Buffer.from(whole).subarray(0, pick([undefined, undefined, run]));
    assert.deepEqual((await proxy.pass(pick(Object.values(PROTOCOLS)).route, body)).bytes, body);
  }
});

test("other routes, headers, statuses and redirects pass, and replies are not buffered", async (t) => {
  const { target, proxy } = await setUp(t);
  const headers = {
    "x-api-key": "k",
    "anthropic-beta": "a,b",
    "user-agent": "theirs",
    accept: "x/y",
  };
  const upload = JSON.stringify(request(user(image(png(1)))));
  target.reply = (_, response) =>
    response.writeHead(307, { location: "/x", "x-id": "7" }).end("Go");
  const reply = await send(`${proxy.url}/v1/files/a%2Fb?x=1&y`, { method: "PUT", headers }, upload);
  assert.deepEqual(
    [reply.statusCode, reply.headers["x-id"], await readAll(reply)],
    [307, "7", "Go"],
  );
  const [got, ...more] = target.received;
  assert.deepEqual(
    [got.method, got.url, got.text, more],
    ["PUT", "/api/v1/files/a%2Fb?x=1&y", upload, []],
  );
  const added = { host: new URL(target.url).host, "content-length": String(upload.length) };
  assert.deepEqual({ ...got.headers }, { ...headers, ...added });

  target.reply = (_, response) => response.write("data: first\n\n");
  const stream = await send(`${proxy.url}${route}`, {}, "{}");
  assert.equal(String(await once(stream, "data")), "data: first\n\n");
  stream.destroy();
  await until(() => target.received.at(-1).closed);
});

test("a hang-up ends the vision call, and the same call twice at once is made once", async (t) => {
  const { world, target, vision, proxy } = await setUp(t);
  const body = request(user(image(png(1))));
  world.models.visionScript.push(HANG);
  const leaving = new AbortController();
  const left = send(`${proxy.url}${route}`, { signal: leaving.signal }, JSON.stringify(body));
  await until(() => vision.length);
  leaving.abort();
  await assert.rejects(left);
  await until(() => vision[0].closed);
  assert.equal(target.received.length, 0);

  await Promise.all([1, 2, 3].map(() => proxy.pass(route, body)));
  assert.equal(new Set(target.received.map((it) => it.text)).size, 1);
  assert.equal(vision.length, 2);
});

test("a failure is tried again only while it is the newest, and then stays as it was", async (t) => {
  const { world, vision, proxy } = await setUp(t);
  const asked = user(text("Why?"), { ...image(png(1)), cache_control: { type: "ephemeral" } });
  world.models.visionScript.push({ status: 401 }, { status: 402 });
  assert.match(
    (await proxy.pass(route, request(asked))).text,
    /AUTH.*"cache_control":{"type":"ephemeral"}/,
  );
  const [failure] = reportsIn(await proxy.pass(route, request(asked)));
  assert.deepEqual(reportsIn(await proxy.pass(route, request(asked, ...NEXT_TURN))), [failure]);
  assert.equal(vision.length, 2);

  const again = [asked, NEXT_TURN[0], asked];
  for (const history of [again, [...again, ...NEXT_TURN]]) {
    const [old, fresh] = reportsIn(await proxy.pass(route, request(...history)));
    assert.deepEqual([old, /OBSERVED-3/.test(fresh), vision.length], [failure, true, 3]);
  }
});

test("a success in one conversation leaves the failure in another as it was", async (t) => {
  const { world, proxy } = await setUp(t);
  const asked = user(text("Why?"), image(png(1)));
  const pass = async (id, ...more) =>
    reportsIn(await proxy.pass(route, request(asked, ...more), { "thread-id": id }));
  world.models.visionScript.push({ status: 401 });
  const first = [await pass("a"), await pass("b")];
  assert.match(first.join(), /AUTH.*OBSERVED/);
  assert.deepEqual([await pass("a", ...NEXT_TURN), await pass("b", ...NEXT_TURN)], first);
});

test("places share an answer, and each has its own source and limit", async (t) => {
  const { vision, proxy } = await setUp(t, { maxImagesPerTurn: 2 });
  const pass = async (...history) => reportsIn(await proxy.pass(route, request(...history)));
  await pass(user(text("Why?")), ...tool("/private/a.png", image(png(1))));
  const [other] = await pass(user(text("Why?")), ...tool("/b.png", image(png(1))));
  assert.match(other, /Source: tool \w+: \/b.png.*OBSERVED-1/);
  const three = await pass(user(text("Why?"), ...[1, 2, 1].map((seed) => image(png(seed)))));
  assert.match(
    three.join("\n"),
    /attachment 1.*OBSERVED-1.*\n.*OBSERVED-2.*\n.*attachment 3.*SKIPPED/,
  );
  assert.equal(vision.length, 2);
});

test("a repeat is one line, and a tool's image outlives the words that compaction takes", async (t) => {
  const { vision, proxy } = await setUp(t);
  const shot = tool("a.png", image(png(1)));
  const [report, repeat] = reportsIn(
    await proxy.pass(route, request(user(text("Why?")), ...shot, ...shot)),
  );
  assert.match(repeat, /^\(sha256:\w+ is the same image/);
  const summary = user(
    text("This session is being continued from a previous conversation. PRIVATE"),
  );
  assert.deepEqual(reportsIn(await proxy.pass(route, request(summary, ...shot, ...NEXT_TURN))), [
    report,
  ]);
  assert.equal(vision.length, 1);
  const elsewhere = request(summary, ...tool("b.png", image(png(1))), ...NEXT_TURN);
  assert.match((await proxy.pass(route, elsewhere, { "thread-id": "b" })).text, /OBSERVED-2/);
});

test("stored reports go with forget, and after 30 days unused", async (t) => {
  const { world, vision, proxy } = await setUp(t);
  const pass = (seed) => proxy.pass(route, request(user(image(png(seed))), ...NEXT_TURN));
  const [hash] = (await pass(1)).text.match(/sha256:\w+/);
  await pass(2);
  await pass(3);
  for (const [index, name] of [hash, world.write("b.png", png(2)), "--all"].entries()) {
    assert.equal((await world.json(["forget", name])).removed, 1);
    assert.deepEqual(world.filesHolding(`OBSERVED-${index + 1}`), []);
  }
  const age = (days) => {
    const sql = `UPDATE reports SET used = used - ${days} * 86400`;
    const script = `import sqlite3, sys; sqlite3.connect(sys.argv[1], isolation_level=None).execute("${sql}")`;
    execFileSync("python3", ["-c", script, world.state("library.db")]);
  };
  for (const [days, calls] of [
    [0, 4],
    [29, 4],
    [29, 4],
    [31, 5],
  ]) {
    age(days);
    await pass(1);
    assert.equal(vision.length, calls);
  }
});

test("settings choose whose images are read, and a broken library loses nothing", async (t) => {
  const config = { nativeVisionModels: ["seeing-*"], toolImageAllowlist: ["shot"] };
  const { world, vision, proxy } = await setUp(t, config);
  world.write(world.state("library.db"), "not a database, and longer than a header ".repeat(9));
  const body = request(user(image(png(1))), ...tool("a.png", image(png(2))));
  const seeing = { ...body, model: "seeing-1" };
  assert.equal((await proxy.pass(route, seeing)).text, JSON.stringify(seeing));
  for (const time of ["first", "second"])
    assert.match(
      (await proxy.pass(route, body)).text,
      /OBSERVED-1.*not in toolImageAllowlist/,
      time,
    );
  assert.equal(vision.length, 1);
});

test("compressed requests are decoded, within the limit", async (t) => {
  const { proxy } = await setUp(t);
  const packers = {
    gzip: zlib.gzipSync,
    deflate: zlib.deflateSync,
    br: zlib.brotliCompressSync,
    zstd: zlib.zstdCompressSync,
  };
  for (const [name, pack] of Object.entries(packers)) {
    const headers = { "content-encoding": name };
    const got = await proxy.pass(
      route,
      pack(JSON.stringify(request(user(image(png(1)))))),
      headers,
    );
    assert.deepEqual(
      [got.headers["content-encoding"], count(got.text, "OBSERVED-1")],
      [undefined, 1],
    );
    const plain = pack("{}");
    assert.deepEqual((await proxy.pass(route, plain, headers)).bytes, plain);
  }
  const status = async (headers, body) =>
    (await send(`${proxy.url}${route}`, { headers }, body)).statusCode;
  const zstd = { "content-encoding": "zstd" };
  assert.equal(await status(zstd, zlib.zstdCompressSync(Buffer.alloc(257 << 20))), 413);
  assert.equal(await status(zstd, "damaged"), 400);
  assert.equal(await status({ "content-length": 300 << 20 }, "{"), 413);
});

test("strangers, WebSockets and loops are refused, and a dead upstream is named", async (t) => {
  const { world, target, proxy } = await setUp(t);
  const status = async (url, headers) =>
    (await send(`${url}/v1/models`, { method: "GET", headers })).statusCode;
  assert.deepEqual(
    [
      await status(proxy.url.slice(0, -1), {}),
      await status(new URL(proxy.url).origin, {}),
      await status(proxy.url, { origin: "null" }),
      await status(proxy.url, { host: "a.test" }),
      await status(proxy.url, { connection: "Upgrade", upgrade: "websocket" }),
      target.received.length,
    ],
    [404, 404, 403, 403, 426, 0],
  );
  for (const headers of [{}, { "user-agent": "a gateway" }]) {
    world.configure({ baseUrl: `${proxy.url}/v1`, headers });
    assert.match(
      (await proxy.pass(route, request(user(image(png(1)))))).text,
      /leads back into this proxy/,
    );
  }
  assert.equal(target.received.length, 2);

  const dead = `http://127.0.0.1:${await freePort()}`;
  const reply = await send((await startProxy(world, { url: dead })).url);
  assert.deepEqual([reply.statusCode, (await readAll(reply)).includes(dead)], [502, true]);
});

test("an upstream's login, which would not be sent, is refused without showing it", async (t) => {
  const world = await World.create(t);
  const { stderr } = await world.cli(["proxy", "--upstream", "http://me:hush@127.0.0.1:9"]);
  assert.deepEqual([/holds a login/.test(stderr), stderr.includes("hush")], [true, false]);
});
