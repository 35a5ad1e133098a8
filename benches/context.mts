// What a browser loop adds to the main model's context: the first 15 PNGs of a folder, each taken
// twice, read by local OCR in real Pi.
//   node benches/context.mts FOLDER
import fs from "node:fs";
import { join } from "node:path";
import { report, World } from "./support.mts";

const { OCR_WEIGHTS } = await import("../tests/e2e/support/world.ts");
const folder = process.argv[2];
const names = fs.readdirSync(folder).filter((name) => name.endsWith(".png"));
const files = names.slice(0, 15).map((name) => join(folder, name));

const cleanups = [];
const world = await World.create(
  { after: (cleanup) => cleanups.push(cleanup) },
  { provider: "local", ocrModelDir: OCR_WEIGHTS },
);
const pi = await world.pi("1.11");
world.models.mainScript.push(...[...files, ...files].map((path) => ["read", { path }]));
await pi.send({ type: "prompt", message: "Check each page" });
while (world.models.main.length <= 2 * files.length) await new Promise((it) => setTimeout(it, 100));

const results = world.models.main.at(-1).body.messages.filter(({ role }) => role === "tool");
const reports = results.map(({ content }) => content.match(/(<!-- pi-vision|\(sha256)[^]*/)[0]);
const wrappers = reports.map((text) => text.replace(/(Size:[^]*?\n\n)[^]*(\n<!--)/, "$1$2").length);
report("Characters in all reports", String(reports.join("").length));
report("Of those, not the pictures' text", String(wrappers.reduce((sum, it) => sum + it)));
report("The longest wrapper after the first", Math.max(...wrappers.slice(1)));
for (const cleanup of cleanups) await cleanup();
