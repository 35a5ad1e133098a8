// The embedded OCR, on the built binary and the real weights.
import assert from "node:assert/strict";
import fs from "node:fs";

import { test } from "node:test";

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
  const { text } = await (await World.create(t, LOCAL)).describe([fixture("ocr/panes.png")]);
  assert.match(text, /Cargo\.toml\s+README\.md\s+config\.json\s+server\.log\s+Service/);
  assert.match(text, /gateway +8080 +运行正常\n\s*billing +9412 +接続できません/);
});

test("a picture with no text says so", async (t) => {
  const world = await World.create(t, LOCAL);
  const { text, notes } = await world.describe([world.write("a.png", png(1, 400, 300))]);
  assert.match(`${text} ${notes}`, /no text.*text only.*\/vision model/);
});

const squeezed = (text) => text.split("\n").map((line) => line.trim().replace(/ +/g, " "));

test("signs, diff markers and look-alikes are read as drawn, also on a 4K screen", async (t) => {
  const world = await World.create(t, LOCAL);
  const code = [
    "margin: 0px 0ms GPU0 ttyS0",
    "xmlns vulns lnprob bert-l2048",
    "z = z * z + c",
    "if (a) {",
    "x = [",
    "1,",
    "]",
    "} else {",
    "- removed(__init__)",
    '+ added("logging.py")',
    "<br",
    "/>",
    "}",
  ];
  for (const name of ["signs", "4k"]) {
    const { text } = await world.describe([fixture(`ocr/${name}.png`)]);
    assert.deepEqual(squeezed(text).slice(0, code.length), code);
    assert.match(text, /三カ所のエラー.*\n0px xmlns vulns Install/);
    assert.match(text, /api +- +up\n *cache +6379 +-$/);
  }
});

test("a tilted or turned page is read, with boxes in the picture as it is", async (t) => {
  const world = await World.create(t, LOCAL);
  for (const degrees of [2, -8, 90, 180]) {
    const { text, lines, size } = await world.describe([fixture(`ocr/turned${degrees}.png`)]);
    assert.match(text, /first column begins with these words.*\n *runs on for a while/);
    const [x, y] = lines[0].words[0].box;
    const corner = [x > size[0] / 2, y > size[1] / 2];
    assert.deepEqual(corner, [degrees >= 90, degrees === 180], `${degrees}`);
  }
});

test("columns, an axis label and vertical Chinese come in reading order", async (t) => {
  const world = await World.create(t, LOCAL);
  const read = async (name) => (await world.describe([fixture(`ocr/${name}.png`)])).text;
  assert.match(await read("columns"), /grows tired of it\.\s+Then the second column/);
  assert.match(await read("chart"), /Requests per second/);
  assert.match(await read("vertical"), /数据库连接失败请检查网络\s+服务器没有响应稍后再试/);
});

test("a script that the model lacks is marked in place, with a box that crops it", async (t) => {
  const world = await World.create(t, LOCAL);
  const picture = fixture("ocr/scripts.png");
  const { text, unread, notes } = await world.describe([picture]);
  const lines = squeezed(text);
  assert.equal(lines[0], "Connection report");
  for (const line of lines.slice(1, 7)) assert.match(line, /\[unread: \d+,\d+,\d+,\d+\]/);
  assert.equal(lines[7], "Verbindung für Größe fehlgeschlagen, déjà connecté");
  assert.equal(unread.length, text.match(/\[unread/g).length);
  assert.match(notes.join(), /could not read.*vision model/);

  const cropped = await world.describe([picture, "--crop", unread[0].join()]);
  assert.match(cropped.text, /\[unread/);
  assert.doesNotMatch(cropped.text, /no text/);
});

test("with a vision model, local text is one option away, and serves every question", async (t) => {
  const world = await World.create(t, { ocrModelDir: OCR_WEIGHTS });
  const first = await world.describe([SAMPLE, "--model", "local/ocr"]);
  const again = await world.describe([SAMPLE, "--model", "local/ocr", "-q", "Which line?"]);
  assert.deepEqual([again.cached, again.lines], [true, first.lines]);
  assert.ok(first.lines[0].words[0].confidence > 0.5);

  const pi = await world.pi("1.11");
  world.write("a.png", fs.readFileSync(SAMPLE));
  world.models.mainScript.push(["vision_analyze", { paths: ["a.png"], ocr: true }]);
  await pi.ask("Go on.");
  assert.match(world.models.main.at(-1).text, /Model: local\/ocr[^]*E0382/);
  assert.equal(world.models.vision.length, 0);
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

test("an upload with a palette reads as its original does", async (t) => {
  const world = await World.create(t, { ocrModelDir: OCR_WEIGHTS });
  const original = fixture("ocr/panes.png");
  await world.describe([original]);
  const [upload] = world.models.vision[0].images;
  const PALETTE = 3;
  assert.equal(upload[25], PALETTE);
  const read = async (file) => (await world.describe([file, "--model", "local/ocr"])).text;
  assert.equal(await read(world.write("upload.png", upload)), await read(original));
});
