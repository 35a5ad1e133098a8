// The download of the OCR weights, from a mirror on loopback.
import assert from "node:assert/strict";
import fs from "node:fs";
import { basename, join } from "node:path";
import { test } from "node:test";
import { HANG } from "./support/models.ts";
import { png } from "./support/png.ts";
import { OCR_WEIGHTS, SAMPLE, World } from "./support/world.ts";

const weights = (url) => fs.readFileSync(join(OCR_WEIGHTS, basename(url)));

/** Answers a range request too, but hands what it would send to `send`. */
const mirror =
  (send = (response, bytes) => response.end(bytes)) =>
  ({ url, headers }, response) => {
    const from = Number(headers.range?.match(/\d+/)[0] ?? 0);
    const bytes = weights(url).subarray(from);
    response.writeHead(from ? 206 : 200, { "content-length": bytes.length });
    send(response, bytes);
    return HANG();
  };

test("weights are fetched once, without a key, through redirects, and only if they are the pinned bytes", async (t) => {
  const world = await World.create(t, { model: "local/ocr" });
  const failure = async () => (await world.describe([SAMPLE])).error.message;
  world.models.visionScript.push({ status: 404 }, { status: 200, body: "tampered" });
  assert.match(await failure(), /could not be downloaded.*404.*ocrModelDir/);
  assert.match(await failure(), /SHA-256.*ocrModelDir/);
  assert.deepEqual(fs.readdirSync(world.state("models")), ["download.lock"]);

  world.models.usualAnswer = (request, response) =>
    request.url.startsWith("/cdn/")
      ? mirror()(request, response)
      : { status: 302, headers: { location: `/cdn/${basename(request.url)}` } };
  for (const force of [[], ["--force"]])
    assert.match((await world.describe([SAMPLE, ...force])).text, /E0382/);
  assert.equal(world.models.vision.length, 6);
  assert.ok(world.models.vision.every(({ headers }) => !headers.authorization));
});

test("a broken download is resumed, and our own damaged file is replaced", async (t) => {
  const world = await World.create(t, { model: "local/ocr" });
  world.models.usualAnswer = mirror();
  const cutOff = (response, bytes) =>
    response.write(bytes.subarray(0, 5000), () => response.destroy());
  world.models.visionScript.push(mirror(cutOff));
  assert.match((await world.describe([SAMPLE])).text, /E0382/);
  assert.equal(world.models.vision[1].headers.range, "bytes=5000-");

  fs.writeFileSync(join(world.state("models"), "PP-OCRv6_det_small.onnx"), "");
  assert.match((await world.describe([SAMPLE, "--force"])).text, /E0382/);
  assert.equal(world.models.vision.length, 4);
});

test("a mirror that stalls costs many pictures one attempt, which has a deadline", async (t) => {
  const world = await World.create(t, { model: "local/ocr", timeout: 1000 });
  world.models.usualAnswer = mirror((response, bytes) => response.write(bytes.subarray(0, 10)));
  const pictures = [1, 2, 3].map((seed) => world.write(`${seed}.png`, png(seed)));
  const { results } = await world.json(["describe", ...pictures]);
  const isLate = ({ error }) => /could not be downloaded. It took over/.test(error.message);
  assert.deepEqual(results.map(isLate), [true, true, true]);
  assert.equal(world.models.vision.length, 1);
});
