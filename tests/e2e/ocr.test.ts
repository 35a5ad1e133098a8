// The embedded OCR and the download of its weights.
import assert from "node:assert/strict";
import fs from "node:fs";
import { basename, join } from "node:path";
import { test } from "node:test";
import { HANG } from "./support/models.ts";
import { attachment, png, stripes } from "./support/png.ts";
import { fixture, OCR_WEIGHTS, SAMPLE, until, World } from "./support/world.ts";

const LOCAL = { model: "local/ocr", ocrModelDir: OCR_WEIGHTS };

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
  const world = await World.create(t, { model: "local/ocr" });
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

test("one session's long OCR holds up neither another's upload nor its OCR", async (t) => {
  const world = await World.create(t, { ocrModelDir: OCR_WEIGHTS });
  const { url, token } = await world.json(["start"]);
  const read = async (id, picture, env) => {
    const event = { message: { images: [attachment(picture)] } };
    const body = JSON.stringify({ cwd: world.cwd, env, session: { id }, event });
    const headers = { authorization: `Bearer ${token}` };
    const response = await fetch(`${url}/v1/hooks/message_end`, { method: "POST", headers, body });
    return (await response.json()).block.text;
  };
  const locally = { VISION_MODEL: "local/ocr" };
  const long = read("long", stripes(1280, 24000), locally);
  await until(async () => (await world.json(["status"])).callsInFlight);
  assert.match(await read("upload", png(1, 2400, 1200), {}), /OBSERVED-1/);
  assert.match(await read("short", fs.readFileSync(SAMPLE), locally), /E0382/);
  await world.cli(["stop"]);
  assert.match(await long, /ABORTED/, "the others finished first");
});
