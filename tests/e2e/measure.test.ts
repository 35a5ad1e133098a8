// Measuring, through each door. The expected figures are those in fixtures/measure/page.html.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { mcp } from "./support/mcp.ts";
import { sizeOf } from "./support/png.ts";
import { PROTOCOLS, startProxy, upstream, user } from "./support/proxy.ts";
import { fixture, OCR_WEIGHTS, World } from "./support/world.ts";

const [BEFORE, AFTER, LOG] = ["before", "after", "log"].map((it) => fixture(`measure/${it}.png`));
const WEIGHTS = { ocrModelDir: OCR_WEIGHTS };
const LOCAL = { ...WEIGHTS, model: "local/ocr" };
const NEW_FILL = /244,296,120,40: box \\?"Save\\?": fill #2563eb → #16a34a/;

test("the layout has the page's own boxes and colours, and no model is asked", async (t) => {
  const world = await World.create(t, WEIGHTS);
  const { stdout } = await world.cli(["measure", BEFORE]);
  assert.match(stdout, /^box 0,0,180,360 #111827\n "Projects" [\d,]+ #e5e7eb ~1[5-7]px$/m);
  assert.match(stdout, /^ box 220,40,540,280 #ffffff border 1 #d1d5db radius ~1[1-3]$/m);
  assert.match(stdout, /^ {2}"Account settings" [\d,]+ #1f2937 ~2[7-9]px$/m);
  assert.match(stdout, /^ {2}box 380,256,120,40 #fee2e2 radius ~[7-9]\n {3}"Delete" \S+ #b91c1c/m);
  const { shapes } = await world.json(["measure", BEFORE, "--crop", "370,240,150,70"]);
  assert.deepEqual([shapes.at(-1).box, world.models.vision], [[380, 256, 120, 40], []]);
});

test("find puts the button first, and at gives a colour", async (t) => {
  const { call } = await mcp(await World.create(t, WEIGHTS));
  const measure = (more) => call("vision_measure", { path: BEFORE, ...more });
  assert.match(
    await measure({ find: "save" }),
    /click 30\d,27\d "Save" .* in box 244,256,120,40 .*\nclick .* "Save a copy/,
  );
  assert.match(await measure({ find: "Deleta" }), /click 4\d\d,27\d "Delete"/);
  assert.doesNotMatch(await measure({ find: "Checkout" }), /click \d/);
  assert.match(await measure({ at: "250,280" }), /At 250,280: #2563eb/);
  assert.match(await measure({ at: "800,0" }), /BAD_ARGUMENT.*outside the 800x360/);
});

test("a drawing replaces an earlier one, and no picture of the user's", async (t) => {
  const world = await World.create(t, WEIGHTS);
  const original = fs.readFileSync(BEFORE);
  world.write("a.png", original);
  const codes = [];
  for (const output of ["b.png", "b.png", "a.png"])
    codes.push((await world.cli(["measure", "a.png", "-o", output])).code);
  const [kept, drawn] = ["a", "b"].map((name) => fs.readFileSync(`${world.cwd}/${name}.png`));
  assert.deepEqual(
    [codes.map(Boolean), kept, sizeOf(drawn)],
    [[false, false, true], original, "800x360"],
  );
});

test("a comparison gives the changes, and not the two texts", async (t) => {
  const world = await World.create(t, LOCAL);
  const { text } = await world.describe([BEFORE, AFTER, "--compare"]);
  assert.match(text, /"Account settings" → "Account options \| Region: Frankfurt".*down 40 px/);
  assert.match(text, NEW_FILL);
  assert.equal(text.split("\n").length, 3);
});

test("OCR's report has an interface's regions, or a log's colours", async (t) => {
  const world = await World.create(t, LOCAL);
  const [layout] = (await world.cli(["describe", BEFORE])).stdout.match(/\n\nLayout[^<]*/);
  assert.match(layout, /0,0,180,360 #111827 "Projects"\n244,256,120,40 #2563eb "Save"/);
  const { stdout } = await world.cli(["describe", LOG]);
  assert.match(stdout, /tests\n.*input +\[green\]\n.*file +\[red\]\n.*\[yellow\]\n.*seconds\n<!--/);
});

test("a screen that is taken twice is reported once, layout and all", async (t) => {
  const world = await World.create(t, LOCAL);
  const pi = await world.pi("1.11");
  world.models.mainScript.push(["read", { path: BEFORE }], ["read", { path: BEFORE }]);
  assert.equal((await pi.ask("Look twice")).text.match(/Layout \(/g).length, 1);
});

test("two versions in one message are compared unasked, and Pi measures by hash", async (t) => {
  const world = await World.create(t, WEIGHTS);
  const [before, after, log] = [BEFORE, AFTER, LOG].map((file) => fs.readFileSync(file));
  const pi = await world.pi("1.11");
  const { text } = await pi.ask("Why?", [before, after, log]);
  assert.match(text, NEW_FILL);
  assert.equal(text.match(/a version of/g).length, 1);
  const [path] = text.match(/sha256:\w+/);
  world.models.mainScript.push(["vision_measure", { path, find: "Delete" }]);
  assert.match((await pi.ask("Where?")).text, /click \S+ "Delete" .* in box 380,256,120,40/);

  const { route, request, image } = PROTOCOLS.messages;
  const proxy = await startProxy(world, await upstream(t));
  const passed = await proxy.pass(route, request(user(image(before), image(after))));
  assert.match(passed.text, NEW_FILL);
});
