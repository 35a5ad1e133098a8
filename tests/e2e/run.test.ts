// `pi-vision run`, with a small program in the agent's place. scripts/real-agents has the real ones.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { mcp } from "./support/mcp.ts";
import { png } from "./support/png.ts";
import { PROTOCOLS, send, upstream, user } from "./support/proxy.ts";
import { isRunning, World } from "./support/world.ts";

const STAND_IN = `#!${process.execPath}
console.log(JSON.stringify({ pid: process.pid, args: process.argv.slice(2), env: process.env }));
process.on("SIGINT", () => process.exit(7));
process.stdin.resume();`;

async function launch(world, args, env = {}) {
  fs.chmodSync(world.write(join(world.root, "bin", args[0]), STAND_IN), 0o755);
  const options = { cwd: world.cwd, env: { ...world.env, PATH: join(world.root, "bin"), ...env } };
  const child = spawn(world.binary, ["run", ...args], options);
  const exited = once(child, "exit");
  world.cleanups.push(() => (child.kill(), exited));
  return { child, exited, ...JSON.parse((await once(child.stdout, "data"))[0]) };
}

const readJson = (file) => JSON.parse(fs.readFileSync(file, "utf8"));

test("claude: the settings' upstream gets reports, a hash works, and nothing is left", async (t) => {
  const [world, target] = [await World.create(t), await upstream(t)];
  const theirs = { env: { ANTHROPIC_BASE_URL: target.url, NO_PROXY: "a.test" } };
  const userFile = world.write(join(world.home, ".claude/settings.json"), theirs);
  const line = [
    "claude",
    "--json",
    "--settings",
    '{"model":"m","env":{"A":"1"}}',
    "--help",
    "--",
    "Hi",
  ];
  const { child, exited, args, pid } = await launch(world, line, {
    ANTHROPIC_BASE_URL: "http://127.0.0.1:1",
  });
  assert.deepEqual(args.slice(4), ["--json", "--help", "--", "Hi"]);
  const { model, env } = readJson(args[3]);
  assert.deepEqual([model, env.A, env.NO_PROXY], ["m", "1", "a.test,127.0.0.1"]);

  const { route, request, image } = PROTOCOLS.messages;
  await send(`${env.ANTHROPIC_BASE_URL}${route}`, {}, JSON.stringify(request(user(image(png(1))))));
  const [, hash] = target.received[0].text.match(/To look again.*(sha256:\w+).*OBSERVED-1/);
  const { call } = await mcp(world, undefined, readJson(args[1]).mcpServers["pi-vision"].args);
  assert.match(await call("vision_analyze", { paths: [hash], crop: "0,0,40,40" }), /OBSERVED-2/);

  child.kill("SIGINT");
  assert.deepEqual([(await exited)[0], isRunning(pid), fs.readdirSync(world.tmp)], [7, false, []]);
  assert.deepEqual(readJson(userFile), theirs);
  await assert.rejects(send(env.ANTHROPIC_BASE_URL));
});

test("claude: a project chooses the upstream only once it is trusted", async (t) => {
  const [world, target] = [await World.create(t), await upstream(t)];
  world.write(".claude/settings.json", { env: { ANTHROPIC_BASE_URL: target.url } });
  assert.match((await world.cli(["run", "claude"])).stderr, /not trusted yet/);
  world.write(join(world.home, ".claude.json"), {
    projects: { [world.cwd]: { hasTrustDialogAccepted: true } },
  });
  const { child, exited, env } = await launch(world, ["claude"]);
  await send(env.ANTHROPIC_BASE_URL);
  child.kill("SIGTERM");
  assert.deepEqual([target.received.length, (await exited)[0]], [1, 143]);
});

test("codex: a profile's provider is redirected, and its catalogue takes images", async (t) => {
  const [world, target] = [await World.create(t), await upstream(t)];
  const config = (name, content) => world.write(join(world.home, ".codex", name), content);
  config("models.json", { models: [{ slug: "m", input_modalities: ["text"] }] });
  config(
    "config.toml",
    '\ufeffmodel_catalog_json = "models.json"\r\n[model_providers.deep]\r\nbase_url = "http://127.0.0.1:1"',
  );
  config("work.config.toml", 'model_provider = "deep"');
  const theirs = ["exec", "-p", "work", "-c", `model_providers.deep.base_url=${target.url}`];
  const { args } = await launch(world, ["codex", ...theirs, "--", "Hi"]);
  const setting = (key) =>
    JSON.parse(args.findLast((it) => it.startsWith(`${key}=`)).slice(key.length + 1));
  assert.deepEqual([args.slice(0, 5), args.slice(-2)], [theirs, ["--", "Hi"]]);
  assert.deepEqual(readJson(setting("model_catalog_json")).models, [
    { slug: "m", input_modalities: ["text", "image"] },
  ]);
  await send(`${setting("model_providers.deep.base_url")}/responses`);
  assert.equal(target.received[0].url, "/api/responses");
});

test("an agent that is missing or unknown is named", async (t) => {
  const world = await World.create(t);
  const run = (name) => world.cli(["run", name], { env: { PATH: world.tmp } });
  assert.match((await run("codex")).stderr, /codex is not installed/);
  const { code, stderr } = await run("opencode");
  assert.deepEqual([code, stderr.includes("install opencode")], [2, true]);
});

test("the OpenCode plugin reads the original for a blind model, once, also for compaction", async (t) => {
  const world = await World.create(t);
  const { installed } = await world.json(["install", "opencode"]);
  assert.equal(installed, join(world.home, ".config/opencode/plugins"));
  world.write("big.png", png(1, 1920, 1200));
  const driver = join(import.meta.dirname, "fixtures/opencode-host.ts");
  const { stdout, stderr } = await world.run(process.execPath, [
    driver,
    join(installed, "pi-vision.ts"),
  ]);
  const { seeing, first, restarted, compacting } = JSON.parse(stdout || assert.fail(stderr));
  assert.doesNotMatch(seeing, /pi-vision/);
  assert.match(first, /Size: 1920x1200.*OBSERVED.*"output":"Took it\\n<!--.*OBSERVED/);
  assert.doesNotMatch(first, /"type":"file"[^}]*data:|"attachments":\[{/);
  assert.deepEqual([restarted, world.models.vision.length], [first, 2]);
  assert.match(compacting, /"output":"Took it".*"text":"<!--[^"]*OBSERVED/);

  await world.cli(["uninstall", "opencode"]);
  assert.deepEqual(fs.readdirSync(installed), []);
});
