// Records what a release stores, for stored.test.ts to open ever after. Run it once for a release:
//   PI_VISION_BINARY=path/to/release node tests/e2e/manual/stored-fixtures.ts FOLDER
import fs from "node:fs";
import { join, resolve } from "node:path";
import { test } from "node:test";
import { completion } from "../support/models.ts";
import { png } from "../support/png.ts";
import { Remote } from "../support/remote.ts";
import { CONFIG, MODEL_ANSWERS, PI_QUESTIONS, reachModels, usePiModel } from "../support/stored.ts";
import { fixture, OCR_WEIGHTS, PI, SAMPLE, World } from "../support/world.ts";

const folder = resolve(process.argv[2]);

function keep(name, content) {
  fs.mkdirSync(join(folder, name, ".."), { recursive: true });
  fs.writeFileSync(join(folder, name), content);
}

/** The prompt is Pi's own text, and names the folder that Pi is installed in. */
function withoutSystemPrompt(line) {
  const entry = JSON.parse(line);
  if (entry.message?.role !== "system") return line;
  const toolsAdded = entry.message.toolsAdded?.map(({ name }) => ({
    name,
    description: "",
    parameters: { type: "object" },
  }));
  return JSON.stringify({ ...entry, message: { ...entry.message, sections: {}, toolsAdded } });
}

async function createWorld(t) {
  const world = await World.create(t);
  world.write(world.configFile, CONFIG);
  reachModels(world);
  fs.cpSync(join(folder, "pictures"), world.cwd, { recursive: true });
  return world;
}

test("pictures and config", () => {
  const names = ["a", "b", "cut", "spare", "edited", "in/1", "in/2"];
  names.forEach((name, seed) => keep(`pictures/${name}.png`, png(seed)));
  for (const name of ["original.png", "half.png"])
    keep(`pictures/${name}`, fs.readFileSync(fixture(`copies/${name}`)));
  keep("vision-handoff.json", `${JSON.stringify(CONFIG, null, 2)}\n`);
});

test("library", async (t) => {
  const world = await createWorld(t);
  const script = world.models.visionScript;
  for (const args of MODEL_ANSWERS) await world.cli(args);
  await world.describe(["half.png"]);
  script.push(completion("Cut off in the mid", "length"));
  await world.describe(["cut.png"]);
  script.push({ status: 401 }, "From the spare");
  await world.describe(["spare.png"]);
  script.push("Before the edit", "After the edit");
  await world.describe([world.write("edited.png", png(20))]);
  await world.describe([world.write("edited.png", png(4))]);
  const locally = { env: { VISION_MODEL: "local/ocr", VISION_OCR_MODEL_DIR: OCR_WEIGHTS } };
  await world.describe([world.write("sample.png", fs.readFileSync(SAMPLE))], locally);
  await world.cli(["export", "-o", "export.json"]);
  keep("export.json", fs.readFileSync(join(world.cwd, "export.json")));
  await world.cli(["forget", "res_999"]); // Folds the log into the database file.
  keep("library.db", fs.readFileSync(world.state("library.db")));
});

for (const version of Object.keys(PI)) {
  test(`session of Pi ${version}`, async (t) => {
    const world = await createWorld(t);
    const picture = (name) => fs.readFileSync(join(world.cwd, name));
    const pi = await world.pi(version, { model: "multimodal" });
    await pi.ask("Seen by the main model itself", [picture("in/1.png")]);
    await pi.send({ type: "set_model", provider: "mock", modelId: "text" });
    await pi.ask("Cleared", [picture("in/2.png")]);
    await pi.command("/vision clear-cache");
    for (const { text, attached = [], tool } of PI_QUESTIONS) {
      if (tool) world.models.mainScript.push(tool);
      await pi.ask(text, attached.map(picture));
    }
    world.models.visionScript.push({ status: 401 }, "From the spare");
    await pi.ask("See spare.png");
    const { texts } = await pi.ask("Thanks");
    await pi.close();
    const session = fs.readFileSync(pi.sessionFile, "utf8");
    keep(`pi-${version}/session.jsonl`, session.replace(/^.+$/gm, withoutSystemPrompt));
    keep(`pi-${version}/received.json`, `${JSON.stringify(texts.slice(1), null, 2)}\n`);
  });
}

test("session with one of Pi's models", async (t) => {
  const world = await createWorld(t);
  usePiModel(world);
  const pi = await world.pi("1.11");
  await pi.ask("Why?", [fs.readFileSync(join(world.cwd, "a.png"))]);
  await pi.close();
  const session = fs.readFileSync(pi.sessionFile, "utf8");
  keep("pi-1.11/pi-model.jsonl", session.replace(/^.+$/gm, withoutSystemPrompt));
});

test("remote", async (t) => {
  const remote = await Remote.start(t);
  await remote.api("sessions/start", { alias: "work", profile: "blind" });
  keep("remote/controller.json", fs.readFileSync(remote.file));
  keep("remote/controller.state.json", fs.readFileSync(remote.file.replace("json", "state.json")));
  keep("remote/token", remote.token);
});
