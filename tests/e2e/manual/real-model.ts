// Run by scripts/real-model. Only the main model is scripted.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { freePort, until, World } from "../support/world.ts";

const [model, projector] = process.argv.slice(2);

async function llamaServer(t, context, ...args) {
  const port = await freePort();
  const server = spawn(
    "llama-server",
    ["-m", model, "--host", "127.0.0.1", "--port", port, "-c", context, "-np", "1", ...args],
    {
      stdio: "ignore",
    },
  );
  t.after(() => server.kill());
  await until(async () => (await fetch(`http://127.0.0.1:${port}/health`).catch(() => null))?.ok);
  return World.create(t, {
    model: "local-model",
    baseUrl: `http://127.0.0.1:${port}/v1`,
    apiKey: null,
    maxTokens: 40,
    timeout: 600_000,
    extraBody: { temperature: 0 },
  });
}

test("a picture's text reaches the main model, and doctor passes", async (t) => {
  const world = await llamaServer(t, 2048, "--mmproj", projector);
  const number = String(1000 + Math.floor(Math.random() * 9000));
  const draw = `from PIL import Image, ImageDraw, ImageFont
picture = Image.new("RGB", (512, 384), "white")
ImageDraw.Draw(picture).text((40, 110), "BUILD FAILED\\n${number}", "black", ImageFont.load_default(64))
picture.save("shot.png")`;
  execFileSync("python3", ["-c", draw], { cwd: world.cwd });
  const pi = await world.pi("1.11");
  await pi.send({ type: "prompt", message: "What text is written in shot.png?" });
  while (!world.models.main.length) await new Promise((resolve) => setTimeout(resolve, 100));
  const received = world.models.main[0].texts.at(-1);
  const doctor = await world.cli(["doctor"], { timeout: 0 });
  console.log(`Drew ${number}. The main model received:\n${received}\n\n${doctor.stdout}`);
  assert.match(received, new RegExp(`BUILD FAILED\\s+${number}`, "i"));
  assert.equal(doctor.code, 0);
});

test("a long page is read by a server whose context cannot take all its slices", async (t) => {
  const world = await llamaServer(t, 512, "--mmproj", projector);
  const numbers = Array.from({ length: 8 }, () => 1000 + Math.floor(Math.random() * 9000));
  const draw = `from PIL import Image, ImageDraw, ImageFont
picture = Image.new("RGB", (512, 3900), "white")
for place, number in enumerate([${numbers}]):
    ImageDraw.Draw(picture).text((60, 200 + 480 * place), f"CODE {number}", "black", ImageFont.load_default(64))
picture.save("page.png")`;
  execFileSync("python3", ["-c", draw], { cwd: world.cwd });
  world.configure({ ...world.settings, maxImageEdge: 512 });
  const { text, notes, error } = await world.describe(["page.png", "-q", "What is written?"], {
    timeout: 0,
  });
  const limits = readFileSync(world.state("endpoint-limits.json"), "utf8");
  console.log(`Drew ${numbers}.\n${text}\n${notes}\n${limits}`);
  assert.equal(error, null);
  assert.ok(numbers.some((number) => text.includes(number)));
});

test("without a projector, doctor says MODEL_NO_IMAGE", async (t) => {
  const { stdout } = await (await llamaServer(t, 2048)).cli(["doctor"]);
  console.log(stdout);
  assert.match(stdout, /MODEL_NO_IMAGE.*HTTP 500/);
});
