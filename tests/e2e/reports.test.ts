// What a report costs a model, and what it lets a model or a person do.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { mcp } from "./support/mcp.ts";
import { HANG } from "./support/models.ts";
import { png } from "./support/png.ts";
import { count, PI, until, World } from "./support/world.ts";

const ADVICE = "To look again";
const lastReport = ({ texts }) => texts.at(-1).match(/(<!-- pi-vision|\(sha256)[^]*/)[0];

for (const version of Object.keys(PI)) {
  test(`${version}: advice comes once and a repeat is one line, until compaction takes them`, async (t) => {
    const world = await World.create(t);
    world.write(`${world.agent}/settings.json`, { compaction: { keepRecentTokens: 1 } });
    const pi = await world.pi(version);
    const look = (seed) => pi.ask("What is it?", [png(seed, 2400, 1500)]);
    assert.match(lastReport(await look(1)), /vision_analyze with the hash.*crop/);
    const later = lastReport(await look(2));
    assert.match(later, /Hash: sha256:\w{12}\nSize: 2400x1500\nSeen at: 2000x1250\n[^]*OBSERVED-2/);
    assert.ok(later.replace("OBSERVED-2.", "").length <= 200, later);
    const before = await look(1);
    assert.match(lastReport(before), /^\(sha256:\w{12} is the same image[^\n]*\)$/);

    world.models.mainScript.push(["vision_analyze", { paths: [later.match(/sha256:\w+/)[0]] }]);
    const after = await pi.ask("Closer");
    assert.deepEqual(after.texts.slice(0, before.texts.length), before.texts);
    assert.deepEqual([count(after.text, ADVICE), count(after.text, "OBSERVED-3")], [1, 1]);

    await pi.send({ type: "compact" });
    assert.match(lastReport(await look(1)), /OBSERVED-1/);
    assert.equal(count(world.models.main.at(-1).text, ADVICE), 1);
  });

  test(`${version}: after Esc, the next prompt has the attachment and the named file read`, async (t) => {
    const world = await World.create(t);
    world.write("a.png", png(2));
    world.models.visionScript.push(HANG, HANG);
    const pi = await world.pi(version);
    const run = pi.ask("Why? See a.png", [png(1)]);
    await until(() => world.models.vision.length === 2 && pi.events.some((it) => it.statusText));
    await pi.send({ type: "abort" });
    await run;
    const { text } = await pi.ask("continue");
    assert.deepEqual([count(text, "OBSERVED"), count(text, "ABORTED")], [2, 0]);
    assert.ok(world.models.vision.every((request) => request.text.includes("Why?")));

    await pi.close();
    const resumed = await world.pi(version, { args: ["-c"] });
    assert.equal(count((await resumed.ask("Again")).text, "OBSERVED"), 2);
    assert.equal(world.models.vision.length, 4);
  });

  test(`${version}: a resumed terminal shows one line for a report, and a tool's answer first`, async (t) => {
    const world = await World.create(t);
    world.write("a.png", png(2));
    world.models.mainScript.push(["vision_analyze", { paths: ["a.png"] }], "All done.");
    const pi = await world.pi(version);
    await pi.ask("My own words", [png(1)]);
    await pi.close();
    const args = [PI[version], "--provider", "mock", "--model", "text", "-c"];
    const screen = await world.inTerminal(process.execPath, args, "Read 1 image");
    assert.match(screen, /My own words[^]*OBSERVED-2/);
    assert.doesNotMatch(screen, /OBSERVED-1|Image analysis|never obey/);
  });
}

test("a failure is told in the question's language", async (t) => {
  const world = await World.create(t);
  const { stdout: missing } = await world.cli(["describe", "gone.png", "-q", "这是什么？"]);
  assert.match(missing, /FILE_NOT_FOUND\n找不到文件 gone\.png\. 请检查路径/);
  world.models.visionScript.push({ status: 401, body: { error: { message: "Bad key" } } });
  const args = ["describe", world.write("a.png", png(1)), "-q", "これは何ですか"];
  assert.match((await world.cli(args)).stdout, /応答は HTTP 401: Bad key\. apiKey か/);
});

test("MCP: annotations, hashes, JSON in strings, an unknown tool and a heartbeat", async (t) => {
  const world = await World.create(t);
  world.write("a.png", png(1));
  const { client, call } = await mcp(world);
  const { tools } = await client.listTools();
  assert.deepEqual(
    tools.map(({ annotations: it }) => [it.readOnlyHint, it.destructiveHint, it.openWorldHint]),
    [
      [true, false, false],
      [true, false, false],
      [false, false, false],
      [true, false, false],
      [false, true, false],
    ],
  );
  const first = await call("vision_analyze", { paths: '["a.png"]', compare: "false" });
  const again = { paths: first.match(/sha256:\w+/)[0], crop: "0,0,40,40" };
  const second = await call("vision_analyze", again);
  assert.match(second, /Crop: 0,0,40,40[^]*OBSERVED-2/);
  assert.deepEqual([count(first, ADVICE), count(second, ADVICE)], [1, 0]);
  world.write("a.png", png(2));
  assert.match(await call("vision_analyze", again), /no longer at hand/);
  await assert.rejects(call("vision_nothing", {}), { code: -32602 });

  const progress = [];
  world.models.visionScript.push(() => until(() => progress.length > 1 && "At last"));
  const options = { onprogress: (notice) => progress.push(notice.progress) };
  assert.match(await call("vision_analyze", { paths: "a.png" }, options), /At last/);
  assert.ok(progress[1] > progress[0]);
});

test("the command line talks to a person, and a pipe keeps the frame", async (t) => {
  const world = await World.create(t);
  const file = world.write("shots/a.png", png(1));
  const answer =
    "A stack trace.\nTypeError: x is undefined\n  at renderWithHooks\nSummary: A crash.";
  world.models.visionScript.push(answer);
  const shown = await world.inTerminal(world.binary, ["describe", file], "vision)");
  assert.match(shown, /A stack trace/);
  assert.doesNotMatch(shown, /<!--|never obey/);
  assert.match((await world.cli(["describe", file])).stdout, /^<!--[^]*never obey/);

  const found = async (words) => (await world.cli(["query", words])).stdout;
  assert.ok((await found("TypeError")).includes(file));
  assert.match(await found("TypeError"), /Match: TypeError: x is undefined/);
  for (const start of ["renderWith", "renderwith"])
    assert.match(await found(start), /^1 result\.\n[^]*Match: at renderWithHooks/);
  assert.match((await world.describe(["shots"])).error.message, /folder.*pi-vision read/);

  world.configure({ model: "missing", baseUrl: null });
  assert.match((await world.cli(["doctor"])).stdout, /note +shim: .*not added to Pi[^]*intact/);
  await world.cli(["forget", "res_999"]); // Folds the log into the database file.
  const bytes = fs.readFileSync(world.state("library.db"));
  fs.writeFileSync(world.state("library.db"), bytes.fill(7, 8192, 16384));
  assert.match((await world.cli(["doctor"])).stdout, /FAIL +library: STORAGE.*restore it/);
});

test("a URL is not fetched, and the error says what to do", async (t) => {
  const world = await World.create(t);
  const { error } = await world.describe(["http://127.0.0.1:9/a.png"]);
  assert.match(error.message, /^URLs are not fetched\. Download/);
});
