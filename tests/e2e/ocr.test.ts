// The embedded OCR and the download of its weights.
import assert from "node:assert/strict";
import fs from "node:fs";
import { basename, join } from "node:path";
import { test } from "node:test";
import { HANG } from "./support/models.ts";
import { png } from "./support/png.ts";
import { fixture, OCR_WEIGHTS, SAMPLE, World } from "./support/world.ts";

const LOCAL = { model: null, ocrModelDir: OCR_WEIGHTS };

test("compiler output keeps its bars, arrows, carets and indentation", async (t) => {
  const { text } = await (await World.create(t, LOCAL)).describe([SAMPLE]);
  assert.match(
    text,
    /^ {2}--> src\/main\.rs:27:20\n {3}\|\n24 \| {5}let config = Config::load\(\)\?;$/m,
  );
  assert.match(text, /^ {3}\| {20}\^{11} value borrowed here after move$/m);
});

test("panes are read in turn, and tables by row, in three scripts", async (t) => {
  const { text } = await (await World.create(t, LOCAL)).describe([fixture("panes.png")]);
  assert.match(text, /Cargo\.toml\s+README\.md\s+config\.json\s+server\.log\s+Service/);
  assert.match(text, /gateway +8080 +运行正常\n\s*billing +9412 +接続できません/);
});

test("a picture with no text says so", async (t) => {
  const world = await World.create(t, LOCAL);
  const { text, notes } = await world.describe([world.write("a.png", png(1, 400, 300))]);
  assert.match(`${text} ${notes}`, /no text.*text only.*\/vision model/);
});

test("weights are fetched once, without a key, through redirects, and only if they are the pinned bytes", async (t) => {
  const world = await World.create(t, { model: null });
  const failure = async () => (await world.describe([SAMPLE])).error.message;
  world.models.visionScript.push({ status: 404 }, { status: 200, body: "tampered" });
  assert.match(await failure(), /could not be downloaded.*404.*ocrModelDir/);
  assert.match(await failure(), /SHA-256.*ocrModelDir/);
  assert.ok(!fs.existsSync(world.state("models")));

  world.models.usualAnswer = ({ url }, response) =>
    url.startsWith("/cdn/")
      ? (response.end(fs.readFileSync(join(OCR_WEIGHTS, basename(url)))), HANG())
      : { status: 302, headers: { location: `/cdn/${basename(url)}` } };
  for (const force of [[], ["--force"]])
    assert.match((await world.describe([SAMPLE, ...force])).text, /E0382/);
  assert.equal(world.models.vision.length, 6);
  assert.ok(world.models.vision.every(({ headers }) => !headers.authorization));
});
