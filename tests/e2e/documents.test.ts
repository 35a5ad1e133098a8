// PDFs through every door, and a file that keeps its decoder busy.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { test } from "node:test";
import { crc32 } from "node:zlib";
import { BAR_CHART, numberedPdf, pdf, write } from "./support/pdf.ts";
import { png, sizeOf } from "./support/png.ts";
import { NEXT_TURN, PROTOCOLS, startProxy, upstream, user } from "./support/proxy.ts";
import { count, fixture, PI, until, World } from "./support/world.ts";

const SPEC = pdf([write("Refunds take 14 days."), write("Sales by month") + BAR_CHART, ""]);
const HEIC = fs.readFileSync(fixture("formats/turned.heic"));
const SVG =
  '<svg xmlns="http://www.w3.org/2000/svg" width="300" height="9"><path id="SOURCE"/></svg>';
const pagesOf = ({ results }) => results.map(({ subjects }) => subjects[0].page);

test("a page's own text needs no model, and a page with a figure gets both", async (t) => {
  const world = await World.create(t);
  world.write("spec.pdf", SPEC);
  const { results } = await world.json(["describe", "spec.pdf"]);
  assert.deepEqual(
    results.map((it) => it.model),
    ["local/pdf", "openai-compatible/vision", "local/pdf"],
  );
  assert.deepEqual(
    [results[0].text, results[2].text],
    ["Refunds take 14 days.", "(This page is empty.)"],
  );
  assert.match(results[1].text, /Sales by month[^]*OBSERVED-1/);
  assert.deepEqual(
    world.models.vision.map((call) => sizeOf(call.images[0])),
    ["1530x1980"],
  );

  const crop = await world.describe(["spec.pdf", "--pages", "1", "--crop", "170,190,112,60"]);
  assert.match(crop.text, /^The page's own text:\nRefunds\n\n[^]*OBSERVED-2/);
  await world.describe(["spec.pdf", "--pages", "1,3", "--compare"]);
  assert.equal(world.models.vision.at(-1).images.length, 2);

  const { matches, page } = await world.json(["measure", "spec.pdf", "--find", "14 days"]);
  assert.deepEqual([page, matches.length, Math.round(matches[0].point[1] / 10)], [1, 1, 22]);
  const bar = await world.json(["measure", "spec.pdf", "--pages", "2", "--at", "300,1200"]);
  assert.equal(bar.colors[0].color, "#db1f1f");

  world.models.visionScript.push({ status: 401, body: {} });
  const unseen = await world.describe(["spec.pdf", "--pages", "2", "-q", "again"]);
  assert.deepEqual([unseen.text, /AUTH/.test(unseen.notes[0])], ["Sales by month", true]);
});

test("the documents of one message share its budget", async (t) => {
  const world = await World.create(t, { maxImagesPerTurn: 4 });
  for (const name of ["a", "b"])
    world.write(`${name}.pdf`, pdf(Array(6).fill(write(name) + BAR_CHART)));
  const seen = await (await world.pi("1.11")).ask("See @a.pdf and @b.pdf");
  assert.deepEqual([world.models.vision.length, count(seen.text, "Not read: 3-6")], [4, 2]);
  const compared = await world.describe(["a.pdf", "b.pdf", "--compare"]);
  assert.match(compared.notes.join(), /No other page or frame was looked at/);
});

test("the first pages are read, and the report says how to get the rest", async (t) => {
  const world = await World.create(t, { maxImagesPerTurn: 2 });
  world.write("long.pdf", numberedPdf(60));
  const { stdout } = await world.cli(["describe", "long.pdf"]);
  assert.match(stdout, /Page: 20\/60\n.*\nNote: Not read: 21-60\..*--pages[^]*Sheet20\./);
  assert.deepEqual([count(stdout, "Sheet"), count(stdout, "own text")], [20, 1]);
  assert.equal((await world.json(["describe", "long.pdf", "--pages", "21-"])).results.length, 40);
  assert.match(
    (await world.describe(["long.pdf", "--pages", "61"])).error.message,
    /the file has 60/,
  );
  assert.equal((await world.cli(["describe", "long.pdf", "--pages", "0"])).code, 2);

  world.write("charts.pdf", pdf([BAR_CHART, write("text"), BAR_CHART, BAR_CHART]));
  assert.deepEqual(pagesOf(await world.json(["describe", "charts.pdf"])), [1, 2, 3]);
});

test("an encrypted, a cut and an oversized file are each refused by name", async (t) => {
  const world = await World.create(t);
  world.write("cut.pdf", SPEC.subarray(0, SPEC.length - 300));
  fs.truncateSync(world.write("huge.pdf", SPEC), 300 << 20);
  const { results } = await world.json([
    "describe",
    fixture("formats/locked.pdf"),
    "cut.pdf",
    "huge.pdf",
  ]);
  const [locked, cut, huge] = results.map(({ error }) => error.message);
  assert.match(locked, /encrypted, and needs a password/);
  assert.match(cut, /PDF is damaged: its end is missing/);
  assert.match(huge, /PDF is over the limit/);
});

test("a file past a limit is refused in less memory than it would take", async (t) => {
  const world = await World.create(t);
  fs.truncateSync(world.write("huge.pdf", SPEC), 300 << 20);
  const wide = png(1);
  wide.writeUInt32BE(30_000, 16);
  wide.writeUInt32BE(30_000, 20);
  wide.writeUInt32BE(crc32(wide.subarray(12, 29)), 29);
  world.write("wide.png", wide);
  const capped = ['ulimit -d 200000 && exec "$@"', "sh", world.binary];
  const describe = ["describe", "huge.pdf", "wide.png", "--json"];
  const { stdout } = await world.run("sh", ["-c", ...capped, ...describe]);
  const codes = JSON.parse(stdout).results.map(({ error }) => error.code);
  assert.deepEqual(codes, ["IMAGE_TOO_LARGE", "IMAGE_TOO_LARGE"]);
});

test("a folder run takes documents when asked, and the library knows each page", async (t) => {
  const world = await World.create(t);
  world.write("in/spec.pdf", SPEC);
  world.write("in/long.pdf", numberedPdf(45));
  world.write("in/logo.svg", SVG);
  world.write("in/photo.heic", HEIC);
  const pictures = await world.json(["read", "in"]);
  assert.deepEqual([pictures.read, pictures.ignored_documents], [1, 3]);
  const first = await world.json(["read", "in", "--documents"]);
  assert.deepEqual([first.total, first.read, first.cached, first.read_in_part], [25, 24, 1, 1]);
  const all = await world.json(["read", "in", "--documents", "--pages", "2-"]);
  assert.deepEqual(
    [all.read, all.failed, all.remaining, world.models.vision.length],
    [25, 0, 0, 3],
  );

  const listed = await world.json(["query", "--id", first.run_id, "--limit", "30"]);
  assert.deepEqual([listed.total, ...pagesOf(listed).slice(-3)], [25, 1, 2, 3]);
  assert.match((await world.cli(["query", "Sheet44"])).stdout, /long\.pdf.*page 44/);
  assert.match((await world.cli(["show", "in/spec.pdf"])).stdout, /Refunds/);
  assert.equal((await world.json(["forget", "in/long.pdf"])).removed, 45);
});

for (const version of Object.keys(PI)) {
  test(`${version}: Pi's read gives a report in the place of bytes, and pages follow by hash`, async (t) => {
    const world = await World.create(t);
    world.write("long.pdf", numberedPdf(60));
    world.write("IMG_1", HEIC);
    world.write("logo.svg", SVG);
    world.write("notes.mov", "Just words.");
    const pi = await world.pi(version);
    const names = ["long.pdf", "IMG_1", "logo.svg", "notes.mov"];
    world.models.mainScript.push(...names.map((path) => ["read", { path }]));
    const seen = await pi.ask("Read them");
    assert.match(seen.text, /Sheet20\.[^]*OBSERVED-1[^]*id="SOURCE"[^]*Just words/);
    assert.doesNotMatch(seen.text, /%PDF|ftyp|Sheet21/);
    assert.deepEqual(world.filesHolding("%PDF-1.4"), []);

    await world.killDaemon();
    const [hash] = /sha256:\w{12}/.exec(seen.text);
    world.models.mainScript.push(["vision_analyze", { paths: [hash], pages: "30-60" }]);
    const more = (await pi.ask("Go on")).texts.at(-1);
    assert.match(more, /Sheet30\.[^]*Not read: 50-60[^]*Sheet49\./);
  });

  test(`${version}: a document is read with an @, and a photo also without`, async (t) => {
    const world = await World.create(t);
    world.write("spec.pdf", SPEC);
    world.write("photo.HEIC", HEIC);
    world.write("logo.svg", SVG);
    const pi = await world.pi(version);
    const bare = await pi.ask("Rename spec.pdf and logo.svg, mail a@b.c, and see photo.HEIC");
    assert.deepEqual([count(bare.text, "[Image analysis"), world.models.vision.length], [1, 1]);
    assert.match((await pi.ask("See @spec.pdf")).texts.at(-1), /Refunds take[^]*Page: 2\/3/);

    const files = ["@spec.pdf", "@photo.HEIC", "@logo.svg"];
    const options = ["--provider", "mock", "--model", "text", "-p", ...files, "What is this?"];
    await world.run(process.execPath, [PI[version], ...options]);
    const { text } = world.models.main.at(-1);
    assert.match(text, /id="SOURCE"[^]*What is this\?[^]*Refunds take[^]*photo\.HEIC[^]*logo\.svg/);
    assert.deepEqual([count(text, "OBSERVED"), /%PDF|ftyp|omitted/.test(text)], [3, false]);
  });
}

for (const [name, { route, request, pdf: block }] of Object.entries(PROTOCOLS)) {
  test(`${name}: the proxy gives a PDF's pages, and the same text later`, async (t) => {
    const world = await World.create(t);
    const proxy = await startProxy(world, await upstream(t));
    const charts = pdf([write("One") + BAR_CHART, write("Two") + BAR_CHART]);
    const message = user(block(charts), block(SPEC), block(charts));
    const first = await proxy.pass(route, request(message));
    assert.match(first.text, /One.*Two.*Refunds take.*One.*Two/);
    assert.doesNotMatch(first.text, /base64/);
    const later = await proxy.pass(route, request(message, ...NEXT_TURN));
    assert.ok(later.text.startsWith(first.text.slice(0, -2)));
    assert.equal(world.models.vision.length, 3);
  });
}

test("a decoder that spins holds up no other picture, and its death is one file's failure", async (t) => {
  const world = await World.create(t);
  const forms = Array.from({ length: 12 }, (_, level) =>
    level ? `/X${level - 1} Do `.repeat(10) : "",
  );
  world.write("endless.pdf", pdf(["/X11 Do"], forms));
  const [stuck, other] = await Promise.all([world.pi("1.11"), world.pi("1.11")]);
  const asking = stuck.ask("@endless.pdf");
  assert.match((await other.ask("And this?", [png(1)])).text, /OBSERVED/);

  const { pid } = world.daemon();
  const children = () => execFileSync("ps", ["-A", "-o", "ppid=,pid="], { encoding: "utf8" });
  const [, decoder] = await until(() => new RegExp(`^ *${pid} +(\\d+)`, "m").exec(children()));
  process.kill(Number(decoder), "SIGKILL");
  assert.match((await asking).text, /INVALID_IMAGE\nThe PDF could not be decoded/);
  assert.equal(world.daemon().pid, pid);
});
