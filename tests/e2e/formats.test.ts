// Photos, scans, drawings, animations and videos, through the command line.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { png, sizeOf } from "./support/png.ts";
import { fixture, OCR_WEIGHTS, World } from "./support/world.ts";

const FFMPEG = execFileSync("sh", ["-c", "command -v ffmpeg"], { encoding: "utf8" }).trim();
const WITH_FFMPEG = { env: { PATH: dirname(FFMPEG) } };
const format = (name) => fixture(`formats/${name}`);
const placesOf = ({ results }) => results.map(({ subjects: [it] }) => [it.page, it.seconds]);

async function assertColours(world, args, expected, options?) {
  const points = Object.keys(expected).flatMap((point) => ["--at", point]);
  const { colors, error } = await world.json(["measure", ...args, ...points], options);
  const levels = (colour) => [...Buffer.from(colour.slice(1), "hex")];
  Object.values(expected).forEach((colour, index) => {
    const gaps = levels(colors[index].color).map((it, at) => Math.abs(it - levels(colour)[at]));
    assert.ok(Math.max(...gaps) <= 8, `${args}: ${colors[index].color} ${colour} ${error}`);
  });
}

test("each kind of HEIC, AVIF and TIFF is seen upright, in its colours and without metadata", async (t) => {
  const world = await World.create(t);
  const grey = { "grey.avif": "#575757", "grey-alpha.tif": "#575757" };
  const corners = { ...grey, "fax3.tif": "#000000", "fax4.tif": "#000000" };
  const names = fs.readdirSync(format("")).filter((it) => /\.(heic|avif|tif)$/.test(it));
  assert.equal(names.length, 14);
  for (const name of names.filter((it) => it !== "pages.tif")) {
    const expected = { "8,8": corners[name] ?? "#dc1e1e", "8,40": "#ffffff", "62,46": "#000000" };
    if (name === "premultiplied.tif") delete expected["8,40"];
    await assertColours(world, [format(name)], expected);
    assert.deepEqual((await world.describe([format(name), "--force"])).size, [65, 49], name);
    assert.ok(!world.models.vision.at(-1).images[0].includes("WHERE-I-LIVE"));
  }
  // Half-transparent white goes on the grey of 128, since the picture has both black and white.
  const { colors } = await world.json(["measure", format("premultiplied.tif"), "--at", "8,40"]);
  assert.ok(["#c0c0c0", "#e0e0e0", "#ffffff"].includes(colors[0].color), colors[0].color);
});

test("a BMP whose alpha is all zero is opaque", async (t) => {
  const world = await World.create(t);
  const file = Buffer.alloc(14 + 124 + 4);
  file.write("BM");
  const fields = { 10: 138, 14: 124, 18: 1, 22: 1, 26: 0x200001, 30: 3, 138: 0x3b82f6 };
  const masks = { 54: 0xff0000, 58: 0xff00, 62: 0xff, 66: 0xff000000 };
  for (const [at, value] of Object.entries({ ...fields, ...masks })) file.writeUInt32LE(value, +at);
  await assertColours(world, [world.write("a.bmp", file)], { "0,0": "#3b82f6" });
});

test("a 50-megapixel photo is read whole, and measured by a crop", async (t) => {
  const world = await World.create(t);
  const drawing = "color=white:8160x6144,drawbox=8000:6000:160:144:0xdc1e1e:fill";
  execFileSync(FFMPEG, ["-v", "error", "-f", "lavfi", "-i", drawing, "-frames:v", "1", "big.jpg"], {
    cwd: world.cwd,
  });
  const read = await world.describe(["big.jpg"]);
  assert.deepEqual([read.size, read.notes], [[8160, 6144], ["Seen at 2000x1506."]]);
  await assertColours(world, ["big.jpg"], { "8100,6100": "#dc1e1e", "7900,6100": "#ffffff" });
  assert.match((await world.cli(["measure", "big.jpg"])).stderr, /Give a crop/);
  const limited = await world.describe(["big.jpg"], {
    env: { VISION_MAX_IMAGE_PIXELS: "40000000" },
  });
  assert.equal(limited.error.code, "IMAGE_TOO_LARGE");
});

test("an SVG is drawn with its labels, and follows no reference", async (t) => {
  const world = await World.create(t, { ocrModelDir: OCR_WEIGHTS });
  const beside = world.write("beside.png", png(1));
  const links = [beside, "beside.png", `${world.models.url}/a.png`];
  world.write(
    "a.svg",
    `<svg xmlns="http://www.w3.org/2000/svg" width="400" height="200">
      <rect width="400" height="200" fill="#3b82f6"/>
      ${links.map((it) => `<image href="${it}" width="64" height="48"/>`).join("")}
      <rect x="390" width="9" height="9" fill="color-mix(in srgb, red, blue)"/>
      <text x="100" y="90" font-size="28" font-family="No Such Font">Payment 4490</text>
      <foreignObject x="100" y="120" width="200" height="24"><p>Retry queue</p></foreignObject>
    </svg>`,
  );
  await assertColours(world, ["a.svg"], { "30,30": "#3b82f6" });
  const { text, notes } = await world.describe(["a.svg", "--model", "local/ocr"]);
  assert.match(text, /Payment 4490\s+Retry queue/);
  assert.match(notes.join(), /links to other pictures.*drawn black/);
  assert.equal(world.models.vision.length, 0);
});

test("a draw.io export has its light colours and its whole labels", async (t) => {
  const world = await World.create(t, { ocrModelDir: OCR_WEIGHTS });
  const needsHtml = 'requiredFeatures="http://www.w3.org/TR/SVG11/feature#Extensibility"';
  world.write(
    "a.svg",
    `<svg xmlns="http://www.w3.org/2000/svg" width="400" height="200">
      <rect width="400" height="200" style="fill: light-dark(#dae8fc, var(--dark, #121212))"/>
      <switch>
        <foreignObject width="100%" height="100%" ${needsHtml}>
          <div xmlns="http://www.w3.org/1999/xhtml"
               style="width: 200px; padding-top: 80px; margin-left: 100px">
            <div style="font-size: 24px; color: light-dark(#000, #fff)">Payment<br/>port 8443</div>
          </div>
        </foreignObject>
        <text x="200" y="84">Payment...</text>
      </switch>
      <switch><g ${needsHtml}/><text x="9" y="190" font-size="20">Text is not SVG</text></switch>
    </svg>`,
  );
  await assertColours(world, ["a.svg"], { "30,30": "#dae8fc" });
  const { text } = await world.describe(["a.svg", "--model", "local/ocr"]);
  assert.match(text, /^\s*Payment\s+port 8443$/);
});

test("the library knows a frame's time, and says that others were left out", async (t) => {
  const world = await World.create(t);
  const run = await world.json(["read", format("error.gif")]);
  assert.deepEqual([run.read, run.read_in_part], [2, 1]);
  assert.deepEqual(placesOf(await world.json(["query", "--id", run.run_id])), [
    [1, 0],
    [4, 0.75],
  ]);
  assert.match((await world.cli(["query", "OBSERVED"])).stdout, /frame 4 at 0.75 s/);
});

test("of an animation, the frames that differ are read, with their times", async (t) => {
  const world = await World.create(t);
  for (const name of ["error.gif", "error.apng", "error.webp"]) {
    const read = await world.json(["describe", format(name)]);
    assert.deepEqual(
      placesOf(read),
      [
        [1, 0],
        [4, 0.75],
      ],
      name,
    );
    assert.match(read.results[1].notes.join(), /differ most were read, 2 of 6/);
    await assertColours(world, [format(name), "--pages", "5"], { "20,12": "#dc1e1e" });
    await assertColours(world, [format(name), "--pages", "6"], { "20,12": "#ffffff" });
  }
  const named = await world.json(["describe", format("error.gif"), "--pages", "1-2"]);
  assert.deepEqual(
    named.results.map((it) => it.cached),
    [true, false],
  );
  assert.match(
    (await world.cli(["describe", format("error.gif")])).stdout,
    /Frame: 4\/6\nTime: 0.75 s\n/,
  );
});

test("a TIFF's pages are all read, or those that differ most", async (t) => {
  const world = await World.create(t);
  const all = await world.json(["describe", format("pages.tif")]);
  assert.deepEqual(placesOf(all), [
    [1, null],
    [2, null],
    [3, null],
  ]);
  await assertColours(world, [format("pages.tif"), "--pages", "3"], { "1,1": "#787878" });
  world.configure({ maxImagesPerTurn: 2 });
  const some = await world.json(["describe", format("pages.tif")]);
  assert.match(some.results[1].notes.join(), /2 of 3.*Not read: [23]\./);
});

test("a toast of one second is found in a video, which may have frames only where it changes", async (t) => {
  const world = await World.create(t);
  const toast = "drawbox=220:150:90:20:0xdc1e1e:fill:enable='between(t,13.1,14.05)'";
  const screens = `color=white:320x180:r=10:d=20,drawbox=0:0:160:180:black:fill:enable='gte(t,5)',${toast}`;
  const recordings = { "a b.mp4": screens, "-sparse.mkv": `${screens},mpdecimate=max=0` };
  for (const [name, filters] of Object.entries(recordings)) {
    const file = join(world.cwd, name);
    execFileSync(FFMPEG, [
      "-v",
      "error",
      "-f",
      "lavfi",
      "-i",
      filters,
      "-vsync",
      "vfr",
      "-c:v",
      "mpeg4",
      "-q:v",
      "2",
      file,
    ]);
    const read = await world.json(["describe", file], WITH_FFMPEG);
    assert.deepEqual(
      placesOf(read),
      [
        [1, 0],
        [26, 5],
        [67, 13.2],
      ],
      name,
    );
    assert.equal(sizeOf(world.models.vision.at(-1).images[0]), "320x180");
    await assertColours(world, [file, "--pages", "69"], { "260,160": "#dc1e1e" }, WITH_FFMPEG);
    await assertColours(
      world,
      [file, "--pages", "50"],
      { "260,160": "#ffffff", "9,9": "#000000" },
      WITH_FFMPEG,
    );
  }
  const video = fs.readFileSync(join(world.cwd, "a b.mp4"));
  const piped = await world.json(["describe", "-"], { ...WITH_FFMPEG, input: video });
  assert.deepEqual([piped.results.length, fs.readdirSync(world.tmp)], [3, []]);

  const without = await world.describe(["a b.mp4"], { env: { PATH: world.tmp } });
  assert.match(without.error.message, /ffmpeg, which is not on PATH. Install it/);
  world.write("cut.mp4", video.subarray(0, video.length / 2));
  assert.equal((await world.describe(["cut.mp4"], WITH_FFMPEG)).error.code, "INVALID_IMAGE");
  world.write("list.mp4", "ffconcat version 1.0\nfile 'a b.mp4'\n");
  assert.equal((await world.describe(["list.mp4"], WITH_FFMPEG)).error.code, "UNSUPPORTED_FORMAT");
});
