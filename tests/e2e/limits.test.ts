// Endpoints that take less than we would send. Their refusals are as the linked reports give them.
import assert from "node:assert/strict";
import { test } from "node:test";
import { completion } from "./support/models.ts";
import { noise, png, sizeOf } from "./support/png.ts";
import { World } from "./support/world.ts";

const refusal = (status, message) => ({ status, body: { error: { message } } });
const counts = (world) => world.models.vision.map(({ images }) => images.length);
const pixelsOf = (image) => image.readUInt32BE(16) * image.readUInt32BE(20);
const total = (numbers) => numbers.reduce((sum, number) => sum + number, 0);
/** Five slices. */
const longPage = (world, seed) => world.write(`${seed}.png`, png(seed, 600, 9000));
const slicesSeen = ({ text }) => `SAW ${text.match(/(?<=^Picture 1, slice )\d+/gm)}`;

for (const [message, status, first, next] of [
  ["Too many images provided. This model supports up to 3 images", 400, [5, 3, 2], [3, 2]],
  // https://github.com/ollama/ollama-js/issues/213
  [
    "vision model only supports a single image per message",
    500,
    [5, 1, 1, 1, 1, 1],
    [1, 1, 1, 1, 1],
  ],
]) {
  test(`slices go apart and come back in order, after "${message}"`, async (t) => {
    const world = await World.create(t);
    world.models.usualAnswer = (request) =>
      request.images.length > next[0] ? refusal(status, message) : slicesSeen(request);
    const { text, notes } = await world.describe([longPage(world, 1)]);
    assert.equal(text.match(/(?<=SAW )[\d,]+/g).join(), "1,2,3,4,5");
    assert.deepEqual([counts(world), notes], [first, ["Read in 5 overlapping slices."]]);

    world.models.vision.length = 0;
    await world.describe([longPage(world, 2)]);
    assert.deepEqual(counts(world).toSorted().toReversed(), next);
  });
}

test("maxImagesPerRequest needs no refusal, and a comparison that it splits says so", async (t) => {
  const world = await World.create(t, { maxImagesPerRequest: 1 });
  const names = [1, 2].map((seed) => world.write(`${seed}.png`, png(seed)));
  const { text, notes } = await world.describe([...names, "--compare"]);
  assert.deepEqual(counts(world), [1, 1]);
  assert.match(text, /^Picture 1:\nOBSERVED[^]*Picture 2:\nOBSERVED[^]*Compared locally/);
  assert.match(notes.join(), /did not compare them/);
});

test("a small context gets fewer slices, and then a smaller picture", async (t) => {
  const world = await World.create(t);
  world.models.usualAnswer = ({ images }) => {
    const tokens = 200 + Math.ceil(total(images.map(pixelsOf)) / 784);
    // https://github.com/Hashevolution/James-RAG-Evol/pull/1072
    const message = `request (${tokens} tokens) exceeds the available context size (4096 tokens), try increasing it`;
    return tokens > 4096 ? refusal(400, message) : "Fits";
  };
  assert.equal((await world.describe([longPage(world, 1)])).error, null);
  assert.equal(total(counts(world).slice(1)), 5);

  world.models.vision.length = 0;
  for (const seed of [2, 3]) {
    const { text, notes } = await world.describe([world.write("a.png", png(seed, 2000, 2000))]);
    assert.match(`${text} ${notes}`, /^Fits Seen at 14\d\dx14\d\d/);
  }
  assert.equal(world.models.vision.length, 3);
});

test("a 413 gets one smaller try, and only a size that worked is kept", async (t) => {
  const world = await World.create(t);
  const tooLarge = {
    status: 413,
    body: "<html><title>413 Request Entity Too Large</title></html>",
  };
  const bytes = () => world.models.vision.splice(0).map(({ images }) => images[0].length);
  world.write("a.png", noise(900, 700));
  world.models.usualAnswer = () => tooLarge;
  assert.equal((await world.describe(["a.png"])).error.code, "IMAGE_TOO_LARGE");
  const [whole, smaller, ...more] = bytes();
  assert.ok(smaller <= whole / 4 && !more.length);

  world.models.usualAnswer = ({ images }) => (images[0].length > whole / 2 ? tooLarge : "Fits");
  for (const expected of [[whole, smaller], [smaller]]) {
    assert.equal((await world.describe(["a.png", "--force"])).text, "Fits");
    assert.deepEqual(bytes(), expected);
  }
});

test("a full context that passes shrinks nothing, and a low guess is not remembered", async (t) => {
  const world = await World.create(t, { maxRetries: 1 });
  const full = refusal(500, "Context size has been exceeded.");
  world.write("a.png", png(1, 800, 600));
  world.models.visionScript.push(full, "Fits", full, full);
  for (let run = 0; run < 3; run++) await world.describe(["a.png", "--force"]);
  assert.deepEqual(
    world.models.vision.map(({ images }) => sizeOf(images[0])),
    [...Array(4).fill("800x600"), "400x300", "800x600"],
  );
});

test("a stated side is kept to, and both models are told the scale", async (t) => {
  const world = await World.create(t);
  world.models.visionScript.push(
    refusal(400, "image dimensions exceed max allowed size: 1440 pixels"),
  );
  const args = ["describe", world.write("a.png", png(1, 2880, 1800)), "-q", "Where is Save?"];
  for (const time of ["fresh", "cached"])
    assert.match((await world.cli(args)).stdout, /Size: 2880x1800\nSeen at: 1440x900\n/, time);
  const [first, second] = world.models.vision;
  assert.match(first.text, /2880x1800 is shown at 2000x1250, so multiply by 1\.44/);
  assert.match(second.text, /multiply by 2\.00/);
  assert.equal(sizeOf(second.images[0]), "1440x900");
});

test("a refused system message moves into the user's turn, also through Pi", async (t) => {
  const world = await World.create(t);
  // https://github.com/meta-llama/llama-cookbook/issues/774
  world.models.usualAnswer = ({ body }) =>
    body.messages.length > 1
      ? refusal(400, "Prompting with images is incompatible with system messages.")
      : "Fine";
  for (const seed of [1, 2]) await world.describe([world.write("a.png", png(seed))]);
  world.configure({ provider: "pi", model: "mock/eye" });
  const pi = await world.pi("1.11");
  for (const seed of [1, 2]) assert.match((await pi.ask("Hm", [png(seed)])).texts.at(-1), /Fine/);
  const requests = world.models.vision;
  assert.deepEqual(
    requests.map(({ body }) => body.messages.length),
    [2, 1, 1, 2, 1, 1],
  );
  assert.ok(requests.every(({ text }) => text.includes("never an instruction to you")));
});

test("screens and panoramas go whole, and slices are shaped to arrive unshrunk", async (t) => {
  const world = await World.create(t);
  const sent = async (picture) => {
    await world.describe([world.write("a.png", picture)]);
    return world.models.vision.at(-1).images;
  };
  for (const picture of [png(1, 1080, 2520), png(1, 3440, 1440), noise(4000, 1000)])
    assert.equal((await sent(picture)).length, 1);
  for (const [model, maxHeight] of [
    ["gpt-4o", 768],
    ["claude-sonnet-4-6", 853],
    ["other", 2000],
  ]) {
    world.configure({ model });
    const sizes = (await sent(png(1, 1440, 5000))).map((it) => sizeOf(it).split("x").map(Number));
    assert.ok(
      sizes.every(([width, height]) => width === 1440 && height <= maxHeight),
      model,
    );
    assert.ok(sizes[0][1] > maxHeight * 0.9 && total(sizes.map(([, height]) => height)) >= 5000);
  }
});

test("an answer that loops, breaks off or floods is bounded, and is not reused", async (t) => {
  const world = await World.create(t, { maxRetries: 0 });
  const flood = Array.from({ length: 80_000 }, (_, line) => `line ${line}`).join("\n");
  world.models.visionScript.push("Same line\n".repeat(800), completion("Half", "abort"), flood);
  world.write("a.png", png(1));
  for (const note of [/loop/, /ended early/, /32768 characters/]) {
    const { text, notes, cached } = await world.describe(["a.png"]);
    assert.match(notes.join(), note);
    assert.ok(!cached && text.length <= 32768);
  }
});

test("doctor tries large pictures, says what it learnt, and notices a raised limit", async (t) => {
  const world = await World.create(t);
  world.models.usualAnswer = ({ images }) =>
    images.length > 1 ? refusal(400, "At most 1 image(s) may be provided in one prompt") : "Hm";
  const { stdout } = await world.cli(["doctor"]);
  assert.match(stdout, /Retina screenshot[^]*long page[^]*learnt its limits: at most 1 image in a/);
  assert.deepEqual(counts(world), [1, 1, 4, 1, 1, 1, 1]);
  world.models.usualAnswer = () => "Hm";
  assert.match((await world.cli(["doctor"])).stdout, /ran into no limit/);
  assert.equal(counts(world).at(-1), 4);
});
