// Run by scripts/real-agents, with only loopback in reach. Only the models are scripted.
import assert from "node:assert/strict";
import fs from "node:fs";
import { networkInterfaces } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { png } from "../support/png.ts";
import { fixture, World } from "../support/world.ts";
import { blindModel } from "./blind-model.ts";

assert.deepEqual(Object.keys(networkInterfaces()), ["lo"], "run this through scripts/real-agents");
const modules = join(process.argv[2], "node_modules");
const CAMERA = [process.execPath, fixture("mcp-camera.ts"), "shot.png"];
/** Above every limit that the agents are given, so that they compact. */
const MANY_TOKENS = 190_000;

async function setUp(t, folder) {
  const world = await World.create(t);
  world.env.PATH += `:${fs.globSync(join(modules, folder))[0]}`;
  world.write("pasted.png", png(1, 3024, 1964));
  world.write("file.png", png(2, 2880, 1800));
  world.write("shot.png", png(3, 800, 600));
  const model = await blindModel(t);
  const run = async (program, args, env?) => {
    const { code, stdout, stderr } = await world.run(program, args, { env });
    assert.equal(code, 0, stdout + stderr);
    return model.received.at(-1);
  };
  return { world, model, run };
}

const reportsIn = (body) =>
  body.match(/<!-- pi-vision-handoff:v1.*?\/pi-vision-handoff -->/g) ?? [];
const sizesIn = (body) => body.match(/(?<=Size: )\d+x\d+/g);
const lookAgain = (tool) => (body) => ({
  ...tool,
  input: { paths: [body.match(/sha256:\w{12}/)[0]], crop: "0,0,99,99" },
});

/** `compact` resolves when the agent has compacted and gone on. */
async function check(name, { world, model }, { start, resume, compact }) {
  const first = await start();
  const calls = world.models.vision.length;
  assert.deepEqual(sizesIn(first).slice(0, 3), ["3024x1964", "2880x1800", "800x600"]);
  assert.ok(world.models.vision.slice(0, 3).every(({ text }) => /<question>\n"?Why\?/.test(text)));
  assert.deepEqual(reportsIn(await resume()), reportsIn(first));

  const before = model.received.length;
  await compact();
  const summaries = model.received
    .slice(before)
    .filter((body) => /detailed summary|CHECKPOINT COMPACTION|anchored summary/i.test(body));
  assert.ok(
    summaries.some((body) => body.includes("OBSERVED-1")),
    "the summariser got the reports",
  );
  assert.deepEqual([model.refused, world.models.vision.length], [0, calls]);
  console.log(
    `${name}: read ${sizesIn(first).join(", ")} in ${calls} vision calls; the same text after resume; compacted with the reports; ${model.received.length} requests, none refused`,
  );
}

test("Claude Code", async (t) => {
  const set = await setUp(t, "@anthropic-ai/claude-code-linux-*");
  const { world, model, run } = set;
  const env = {
    ANTHROPIC_BASE_URL: model.url,
    ANTHROPIC_AUTH_TOKEN: "dummy",
    ANTHROPIC_MODEL: "blind",
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
  };
  world.write(join(world.home, ".claude/settings.json"), { env });
  const mcpServers = { camera: { command: CAMERA[0], args: CAMERA.slice(1) } };
  const options = [
    "--mcp-config",
    JSON.stringify({ mcpServers }),
    "--allowedTools",
    "mcp__camera,mcp__pi-vision",
  ];
  const claude = (...args) => run(world.binary, ["run", "claude", ...options, "-p", ...args]);
  model.script.push(
    { name: "Read", input: { file_path: join(world.cwd, "file.png") } },
    { name: "mcp__camera__snap", input: {} },
    lookAgain({ name: "mcp__pi-vision__vision_analyze" }),
  );
  await check("Claude Code", set, {
    start: () => claude("Why? @pasted.png"),
    resume: () => claude("-c", "Go on"),
    compact: () => claude("-c", "/compact").then(() => claude("-c", "Go on")),
  });
});

test("Codex", async (t) => {
  const set = await setUp(t, "@openai/codex-linux-*/vendor/*/bin");
  const { world, model, run } = set;
  const { models } = JSON.parse(
    (await world.run("codex", ["debug", "models", "--bundled"])).stdout,
  );
  const textOnly = {
    ...models.find(({ slug }) => slug === "gpt-5.5"),
    slug: "blind",
    input_modalities: ["text"],
  };
  world.write(join(world.home, ".codex/models.json"), { models: [textOnly] });
  world.write(
    join(world.home, ".codex/config.toml"),
    `model = "blind"\nmodel_provider = "mock"\nmodel_catalog_json = "models.json"
model_auto_compact_token_limit = 50000\nanalytics.enabled = false\nfeatures.plugins = false
model_providers.mock = { name = "mock", base_url = "${model.url}/v1", env_key = "MOCK_KEY" }
mcp_servers.camera = { command = "${CAMERA[0]}", args = ${JSON.stringify(CAMERA.slice(1))}, default_tools_approval_mode = "approve" }`,
  );
  const codex = (...args) =>
    run(world.binary, ["run", "codex", "exec", "--skip-git-repo-check", ...args], {
      MOCK_KEY: "dummy",
    });
  model.script.push(
    { name: "view_image", input: { path: join(world.cwd, "file.png") } },
    { name: "snap", namespace: "mcp__camera", input: {} },
    lookAgain({ name: "vision_analyze", namespace: "mcp__pi_vision" }),
  );
  await check("Codex", set, {
    start: () => codex("Why?", "-i", "pasted.png"),
    resume: () => codex("resume", "--last", "Go on"),
    compact() {
      model.script.push({ name: "update_plan", input: { plan: [] }, tokens: MANY_TOKENS });
      return codex("resume", "--last", "Go on");
    },
  });
});

test("OpenCode", async (t) => {
  const set = await setUp(t, "opencode-linux-x64/bin");
  const { world, model, run } = set;
  const options = { baseURL: `${model.url}/v1`, apiKey: "dummy" };
  const models = { blind: { limit: { context: 100_000, output: 1000 } } };
  world.write("opencode.json", {
    model: "mock/blind",
    provider: { mock: { npm: "@ai-sdk/openai-compatible", options, models } },
    mcp: { camera: { type: "local", command: CAMERA } },
  });
  await world.cli(["install", "opencode"]);
  const switches = ["AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD"];
  const env = Object.fromEntries(switches.map((name) => [`OPENCODE_DISABLE_${name}`, "1"]));
  // With any plugin, it would spend minutes on trying to install this package, which ours does not use.
  const config = join(world.env.HOME, ".config/opencode");
  fs.mkdirSync(join(config, "node_modules"));
  const lock = { packages: { "": { dependencies: { "@opencode-ai/plugin": "*" } } } };
  fs.writeFileSync(join(config, "package-lock.json"), JSON.stringify(lock));

  const opencode = (...args) => run("opencode", ["run", ...args], env);
  model.script.push(
    { name: "read", input: { filePath: join(world.cwd, "file.png") } },
    { name: "camera_snap", input: {} },
  );
  await check("OpenCode", set, {
    start: () => opencode("Why?", "-f", "pasted.png"),
    resume: () => opencode("-c", "Go on"),
    compact() {
      model.script.push({ name: "glob", input: { pattern: "*" }, tokens: MANY_TOKENS });
      return opencode("-c", "Go on");
    },
  });
});
