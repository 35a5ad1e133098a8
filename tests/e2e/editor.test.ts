// Work that starts while the user is still typing in Pi's editor.
import assert from "node:assert/strict";
import { test } from "node:test";
import { png } from "./support/png.ts";
import { OCR_WEIGHTS, PI, SAMPLE, until, World } from "./support/world.ts";

const CLEAR_LINE = "\x15";
const untilDrafts = (world, number) =>
  until(async () => (await world.json(["status"])).drafts === number);

for (const version of Object.keys(PI)) {
  test(`${version}: a path in the editor starts local work only, and deleting it ends that`, async (t) => {
    const world = await World.create(t);
    let connections = 0;
    world.models.server.on("connection", () => connections++);
    world.write("a.png", png(1));
    world.write("b.png", png(2));
    const terminal = await world.tui(version);
    terminal.type("a.png and b.png");
    await untilDrafts(world, 2);
    terminal.type(CLEAR_LINE);
    await untilDrafts(world, 0);
    terminal.type("a.png ");
    await untilDrafts(world, 1);
    assert.equal(connections, 0);

    // What is read is the file as it is when the message is sent.
    world.write("a.png", png(3));
    terminal.type("\r");
    await until(() => world.models.main.length);
    assert.deepEqual(
      world.models.vision.map(({ images }) => images),
      [[png(3)]],
    );
    await untilDrafts(world, 0);
  });
}

test("OCR that began in the editor is what the model gets, and no weights are fetched for it", async (t) => {
  const local = { model: "local/ocr", baseUrl: undefined, apiKey: undefined };
  const world = await World.create(t, local);
  const terminal = await world.tui("1.11");
  terminal.type(`${SAMPLE} `);
  await untilDrafts(world, 1);
  terminal.type(CLEAR_LINE);
  await untilDrafts(world, 0);
  assert.equal(world.models.vision.length, 0);

  world.configure({ ...local, ocrModelDir: OCR_WEIGHTS });
  terminal.type(`${SAMPLE} `);
  await untilDrafts(world, 1);
  terminal.type("\r");
  assert.match((await until(() => world.models.main[0])).text, /E0382/);
});

test("nothing is opened while images are blocked", async (t) => {
  const world = await World.create(t);
  world.write("a.png", png(1));
  const terminal = await world.tui("1.11");
  terminal.type("a.png ");
  await untilDrafts(world, 1);
  world.write(`${world.agent}/settings.json`, { images: { blockImages: true } });
  world.write("b.png", png(2));
  terminal.type("b.png ");
  await untilDrafts(world, 0);
});
