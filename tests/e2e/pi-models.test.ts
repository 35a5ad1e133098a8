// Pi's own models as the vision model.
import assert from "node:assert/strict";
import fs from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { completion } from "./support/models.ts";
import { png } from "./support/png.ts";
import { PI, World } from "./support/world.ts";

function addProvider(world, name, model) {
  const file = join(world.agent, "models.json");
  const { providers } = JSON.parse(fs.readFileSync(file, "utf8"));
  providers[name] = {
    ...providers.mock,
    models: [{ id: "eye", input: ["text", "image"], ...model }],
  };
  world.write(file, { providers });
}

for (const version of Object.keys(PI)) {
  test(`${version}: Pi's routing rules reach the provider, and extraBody cannot undo them`, async (t) => {
    const extraBody = { provider: { zdr: false, sort: "price" }, top_k: 1 };
    const world = await World.create(t, { provider: "pi", model: "router/eye", extraBody });
    const openRouterRouting = { zdr: true, data_collection: "deny" };
    addProvider(world, "router", {
      baseUrl: `${world.models.url}/openrouter.ai`,
      reasoning: true,
      samplingParams: { top_p: 0.5 },
      compat: { openRouterRouting, thinkingFormat: "qwen" },
    });
    assert.match((await (await world.pi(version)).ask("Hm", [png(1)])).text, /OBSERVED-1/);
    const { provider, top_k, top_p, enable_thinking } = world.models.vision[0].body;
    assert.deepEqual(
      [provider, top_k, enable_thinking],
      [{ ...openRouterRouting, sort: "price" }, 1, false],
    );
    if (version === "1.11") assert.equal(top_p, 0.5);
  });

  // https://github.com/anomalyco/opencode/issues/47763
  test(`${version}: OpenCode Go gets its session header, and half an answer is asked again`, async (t) => {
    const world = await World.create(t, { provider: "pi", model: "opencode-go/eye" });
    addProvider(world, "opencode-go", {});
    world.models.visionScript.push(completion("Half", "network_error"), completion("Whole", "eos"));
    const pi = await world.pi(version);
    assert.match((await pi.ask("Hm", [png(1)])).text, /Model: opencode-go\/eye\n\nWhole\n/);
    const { sessionId } = await pi.send({ type: "get_state" });
    assert.equal(world.models.vision[0].headers["x-opencode-session"], sessionId);
    assert.match(await pi.command("/vision model mock/eye"), /only inside Pi/);
  });
}
