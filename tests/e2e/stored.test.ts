// What users stored with a release opens whole, and a model's answer is not paid for again.
// The fixtures were written by that release itself, through manual/stored-fixtures.ts.
import assert from "node:assert/strict";
import fs from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Remote } from "./support/remote.ts";
import { MODEL_ANSWERS, PI_QUESTIONS, reachModels, usePiModel } from "./support/stored.ts";
import { fixture, OCR_WEIGHTS, PI, SAMPLE, World } from "./support/world.ts";

const stored = (name) => fs.readFileSync(fixture(`stored/v1/${name}`));

/** The fixtures name the scratch folder that they were made in. */
const movedTo = (world, content) => String(content).replace(/\/tmp\/pv-\w+/g, world.root);

async function restore(t) {
  const world = await World.create(t);
  reachModels(world);
  world.write(world.configFile, stored("vision-handoff.json"));
  world.write(world.state("library.db"), stored("library.db"));
  fs.cpSync(fixture("stored/v1/pictures"), world.cwd, { recursive: true });
  return world;
}

test("version 1: the library has every row, word and run", async (t) => {
  const world = await restore(t);
  const before = JSON.parse(stored("export.json"));
  await world.cli(["export", "-o", "now.json"]);
  const now = JSON.parse(fs.readFileSync(join(world.cwd, "now.json"), "utf8"));
  const oldFields = (row) => Object.fromEntries(Object.keys(before[0]).map((it) => [it, row[it]]));
  assert.equal(before.length, 17);
  assert.deepEqual(now.map(oldFields), before);

  const found = async (...args) =>
    (await world.json(["query", ...args])).results.map(({ filename }) => filename);
  assert.deepEqual(await found("E0382"), ["sample.png"]);
  assert.deepEqual(await found("half"), ["half.png"]);
  assert.deepEqual(await found("--id", "run_1"), ["1.png", "2.png"]);
});

test("version 1: the config and the library answer without a call", async (t) => {
  const world = await restore(t);
  for (const args of [...MODEL_ANSWERS, ...MODEL_ANSWERS]) {
    const { code, stderr } = await world.cli(args);
    assert.deepEqual([code, stderr, world.models.vision.length], [0, "", 0], args.join(" "));
  }
  assert.equal((await world.json(["read", "cut.png"])).cached, 1);
  assert.equal((await world.describe(["a.png", "--crop", "0,0,40,32"])).text, "OBSERVED-5.");
  assert.equal((await world.json(["query"])).total, 17);

  await world.describe(["b.png"]);
  const [{ url, headers, body }] = world.models.vision;
  assert.deepEqual(
    [url, headers.authorization, headers["x-title"], body.top_k],
    ["http://vision.invalid/v1/chat/completions", "Bearer stored-key", "Stored", 1],
  );
});

for (const version of Object.keys(PI)) {
  test(`version 1: a session of Pi ${version} keeps its reports and its answers`, async (t) => {
    const world = await restore(t);
    const session = world.write("old.jsonl", movedTo(world, stored(`pi-${version}/session.jsonl`)));
    const received = JSON.parse(movedTo(world, stored(`pi-${version}/received.json`)));
    const pi = await world.pi(version, { args: ["--session", session] });
    const { texts } = await pi.ask("Go on");
    assert.deepEqual(texts.slice(1, received.length + 1), received);

    const picture = (name) => stored(`pictures/${name}`);
    for (const { text, attached = [], tool } of PI_QUESTIONS) {
      if (tool) world.models.mainScript.push(tool);
      assert.match((await pi.ask(text, attached.map(picture))).texts.at(-1), /OBSERVED-\d/);
      assert.equal(world.models.vision.length, 0, text);
    }
    await pi.ask("Cleared", [picture("in/2.png")]);
    assert.equal(world.models.vision.length, 1, "what clear-cache voided stays void");
  });
}

test("version 1: an answer from one of Pi's models is not paid for again", async (t) => {
  const world = await restore(t);
  usePiModel(world);
  const session = world.write("old.jsonl", movedTo(world, stored("pi-1.11/pi-model.jsonl")));
  const pi = await world.pi("1.11", { args: ["--session", session] });
  assert.match((await pi.ask("Why?", [stored("pictures/a.png")])).texts.at(-1), /OBSERVED-1/);
  assert.equal(world.models.vision.length, 0);
});

test("version 1: the remote keeps its token, profiles and aliases", async (t) => {
  const remote = await Remote.start(t);
  remote.process.kill();
  await remote.process.exited;
  const { world, file } = remote;
  world.write(file, movedTo(world, stored("remote/controller.json")));
  world.write(file.replace("json", "state.json"), stored("remote/controller.state.json"));
  remote.token = String(stored("remote/token"));
  await remote.serve();
  const [{ alias, profile, status }] = (await remote.api("sessions")).sessions;
  assert.deepEqual([alias, profile, status], ["work", "blind", "stopped"]);
  assert.equal(await remote.api("sessions/start", { alias }), "409 session-conflict");
  assert.equal((await remote.api("sessions/start", { alias, profile })).session.status, "running");
});

test("version 1: doubtful rows are not passed off as answers, or as whole", async (t) => {
  const world = await restore(t);
  const lines = (await world.cli(["lookup", "a.png"])).stdout.split("\n");
  assert.doesNotMatch(
    lines.find((line) => line.includes("res_1 ")),
    /About/,
  );
  assert.match(
    lines.find((line) => line.includes("res_5 ")),
    /About: not recorded/,
  );

  assert.equal((await world.describe(["half.png"])).cached, false, "an unproved copy");
  assert.equal((await world.json(["show", "half.png"])).results[0].text, "OBSERVED-1.");
  const env = { VISION_MODEL: "local/ocr", VISION_OCR_MODEL_DIR: OCR_WEIGHTS };
  assert.equal((await world.describe([SAMPLE], { env })).cached, false, "OCR");

  world.models.visionScript.push({ status: 402 });
  const { text, cached, notes } = await world.describe(["spare.png"]);
  assert.deepEqual([text, cached, notes.length], ["From the spare", true, 1]);
  assert.match(notes[0], /HTTP 402/, "today's reason, and not the stored one");
  assert.equal((await world.describe(["spare.png"])).model, "openai-compatible/vision");

  assert.equal((await world.json(["forget", "edited.png"])).removed, 2);
  assert.deepEqual(world.filesHolding("the edit"), []);
});
