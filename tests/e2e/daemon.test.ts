// The daemon's life and its HTTP surface, and installing.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import fs from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { test } from "node:test";
import { HANG } from "./support/models.ts";
import { attachment, png } from "./support/png.ts";
import { isRunning, until, World } from "./support/world.ts";

async function post(world, route, event, { url, token } = world.daemon()) {
  const response = await fetch(`${url}/v1/${route}`, {
    method: "POST",
    headers: { authorization: `Bearer ${token}` },
    body: JSON.stringify({ cwd: world.cwd, event }),
  });
  return response.json();
}

test("eight starts at once give one private daemon, despite a stale record", async (t) => {
  const world = await World.create(t);
  await world.cli(["start"]);
  await world.killDaemon();
  const records = await Promise.all(Array.from({ length: 8 }, () => world.json(["start"])));
  assert.deepEqual([...new Set(records.map(({ pid }) => pid))], [world.daemon().pid]);
  assert.deepEqual(
    ["", "daemon.json", "daemon.log"].map((name) => fs.statSync(world.state(name)).mode & 0o777),
    [0o700, 0o600, 0o600],
  );
  assert.equal((await world.json(["status"])).running, true);
  await world.cli(["stop"]);
  await until(() => !isRunning(records[0].pid));
  assert.equal((await world.cli(["status"])).code, 1);
});

test("strangers, browsers and oversized bodies are refused before a body is read", async (t) => {
  const world = await World.create(t);
  const { url, token } = await world.json(["start"]);
  const statusFor = (headers) =>
    new Promise((resolve) => {
      const sent = request(
        `${url}/v1/hooks/input`,
        { method: "POST", headers: { "content-length": 1000, ...headers } },
        (response) => (resolve(response.statusCode), sent.destroy()),
      );
      sent.on("error", () => {}).flushHeaders();
    });
  const authorization = `Bearer ${token}`;
  const attempts = [
    {},
    { authorization: "Bearer wrong" },
    { authorization, origin: url },
    { authorization, host: "evil.test" },
    { authorization, "content-length": 1e9 },
  ];
  assert.deepEqual(await Promise.all(attempts.map(statusFor)), [401, 401, 403, 403, 413]);
  assert.equal((await (await fetch(`${url}/healthz`)).json()).ok, true);
});

test("a plain client gets one JSON reply, and never the daemon's own variables", async (t) => {
  const world = await World.create(t);
  world.write("a.png", png(1));
  const serving = world.cli(["serve", "--idle-seconds", "2"], {
    env: { VISION_API_KEY: "the-daemon's" },
  });
  await until(() => fs.existsSync(world.state("daemon.json")));
  const event = { turn: "1", message: { text: "See a.png" } };
  assert.deepEqual(await post(world, "hooks/input", event), { gate: { open: true, blind: true } });
  assert.match((await post(world, "hooks/message_end", event)).block.text, /OBSERVED-1/);
  assert.deepEqual(
    world.models.vision.map(({ headers }) => headers.authorization),
    ["Bearer test-key"],
  );
  const withImage = (seed) => ({ turn: "2", message: { images: [attachment(png(seed))] } });
  await post(world, "hooks/input", withImage(2));
  const { block } = await post(world, "hooks/message_end", withImage(3));
  assert.equal(
    block.visionHandoff[0].sha256,
    createHash("sha256").update(png(3)).digest("hex"),
    "work for another picture is not used",
  );
  assert.equal((await serving).code, 0, "it leaves when idle");
  assert.ok(!fs.existsSync(world.state("daemon.json")));
});

test("an older daemon makes way at once, and still finishes its work", async (t) => {
  const world = await World.create(t);
  world.write("a.png", png(1));
  const old = await world.json(["start"]);
  const held = Promise.withResolvers();
  world.models.visionScript.push(() => held.promise);
  const working = post(world, "hooks/message_end", { message: { text: "a.png" } });
  await until(() => world.models.vision.length);
  world.write(world.state("daemon.json"), { ...old, version: "0.0.1" });
  assert.notEqual((await world.json(["start"])).pid, old.pid);
  held.resolve("FINISHED");
  assert.match((await working).block.text, /FINISHED/);
  await until(() => !isRunning(old.pid));
  assert.equal((await world.json(["status"])).running, true);
});

test("install keeps a file that is not ours, and uninstall puts it back", async (t) => {
  const world = await World.create(t);
  const theirs = world.write(join(world.agent, "extensions/vision-handoff/index.ts"), "theirs");
  await world.install();
  await world.cli(["install", "--project"]);
  await world.cli(["install", "skill"]);
  assert.match(
    fs.readFileSync(join(world.home, ".claude/skills/pi-vision/SKILL.md"), "utf8"),
    /^---\nname: pi-vision\n/,
  );
  const seen = await (await world.pi("1.11", { args: ["-a"] })).ask("Twice installed", [png(1)]);
  assert.equal(seen.text.match(/OBSERVED/g).length, 1);

  await world.cli(["uninstall", "--project"]);
  await world.cli(["uninstall"]);
  assert.deepEqual(
    [fs.readdirSync(join(theirs, "..")), fs.readFileSync(theirs, "utf8")],
    [["index.ts"], "theirs"],
  );
  assert.deepEqual(fs.readdirSync(join(world.cwd, ".pi/extensions")), []);
  assert.ok(fs.existsSync(world.configFile) && !fs.existsSync(world.state("daemon.json")));
});

test("an agent folder that cannot be written costs neither Pi's turn nor describe's answer", async (t) => {
  const world = await World.create(t);
  // A file in the folder's place stops root too, which permissions would not.
  world.write(world.state(""), "in the way");
  const seen = await (await world.pi("1.11")).ask("My words", [png(1)]);
  assert.match(seen.text, /My words[^]*was not read.*Cannot start the daemon in/);
  const { text, notes } = await world.describe([world.write("a.png", png(1))]);
  assert.match(`${text} ${notes}`, /OBSERVED-1\. Not saved\. STORAGE/);
});

test("start and stop tell the truth of a daemon without its record, or suspended", async (t) => {
  const world = await World.create(t);
  const { pid } = await world.json(["start"]);
  world.models.visionScript.push(HANG);
  const working = post(world, "hooks/message_end", { message: { images: [attachment(png(1))] } });
  await until(() => world.models.vision.length);
  fs.rmSync(world.state("daemon.json"));
  assert.equal((await world.json(["start"])).pid, pid);

  process.kill(pid, "SIGSTOP");
  const outcomes = await Promise.all(["start", "stop"].map((command) => world.cli([command])));
  process.kill(pid, "SIGCONT");
  for (const { code, stderr } of outcomes)
    assert.match(`${code} ${stderr}`, new RegExp(`^1 The daemon \\(pid ${pid}\\) is running`));
  assert.doesNotMatch(fs.readFileSync(world.state("daemon.log"), "utf8"), /another daemon/);

  fs.rmSync(world.state("daemon.json"));
  assert.deepEqual(await world.json(["stop"]), { stopped: true });
  assert.match((await working).block.text, /ABORTED/);
  await until(() => !isRunning(pid));
});
