// Run by scripts/real-model. Only the main model is scripted.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { test } from "node:test";
import { freePort, until, World } from "../support/world.ts";

const [model, projector] = process.argv.slice(2);

async function llamaServer(t, ...args) {
  const port = await freePort();
  const server = spawn(
    "llama-server",
    ["-m", model, "--host", "127.0.0.1", "--port", port, "-c", "2048", "-np", "1", ...args],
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
    extraBody: { temperature: 0 },
  });
}

test("a picture's text reaches the main model, and doctor passes", async (t) => {
  const world = await llamaServer(t, "--mmproj", projector);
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
  const doctor = await world.cli(["doctor"]);
  console.log(`Drew ${number}. The main model received:\n${received}\n\n${doctor.stdout}`);
  assert.match(received, new RegExp(`BUILD FAILED\\s+${number}`, "i"));
  assert.equal(doctor.code, 0);
});

test("without a projector, doctor says MODEL_NO_IMAGE", async (t) => {
  const { stdout } = await (await llamaServer(t)).cli(["doctor"]);
  console.log(stdout);
  assert.match(stdout, /MODEL_NO_IMAGE.*HTTP 500/);
});
