// The wait that each extension adds in real Pi: RIVALS=FOLDER node benches/rivals.mts [SCENARIO...]
// FOLDER holds checkouts of pi-vision-handoff, pi-vision-proxy and agent-vision-toolkit, each with
// its dependencies installed. RUNS is 3 by default.
import fs from "node:fs";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { inputs, median, World } from "./support.mts";

const [VISION_MS, MAIN_MS, UPLINK_BITS_PER_MS] = [2000, 1000, 20_000];
const CLIPBOARD = "pi-clipboard-0a1b2c3d-1111-4222-8333-444455556666.png";
const checkout = (path) => resolve(process.env.RIVALS, path);
const single = (name) => fs.readFileSync(join(inputs("singles"), name));
const eight = () => Array.from({ length: 8 }, (_, index) => single(`terminal${index}.png`));

/** Each sets a world up, and says how Pi is to be started. */
const EXTENSIONS = {
  "pi-vision": (world) => {
    world.configure({ maxConcurrentRequests: 8 });
    return { path: join(world.agent, "extensions/vision-handoff/index.ts") };
  },
  "pi-vision-handoff": (world) => {
    world.write(join(world.agent, "extensions/pi-vision-handoff.json"), {
      visionModel: "mock/eye",
    });
    return { path: checkout("pi-vision-handoff/vision-handoff.ts") };
  },
  "pi-vision-proxy": () => ({
    path: checkout("pi-vision-proxy/extensions/vision-proxy.ts"),
    env: { PI_VISION_PROXY_MODEL: "mock/eye", PI_VISION_PROXY_VIDEO_MODEL: "mock/eye" },
    command: "/multimodal-proxy consent yes",
    lookTool: (images) => ["analyze_image", { images, question: "What is shown?" }],
  }),
  "agent-vision-toolkit": (world) => ({
    path: checkout("agent-vision-toolkit/extensions/pi/vision.ts"),
    env: { VISION_API_KEY: "key", VISION_BASE_URL: world.models.url, VISION_MODEL: "vision" },
  }),
};

const named = (world, pictures, prefix) =>
  pictures.map((picture, index) => (world.write(`${index}.png`, picture), `${prefix}${index}.png`));
const SCENARIOS = {
  attachment: () => ({ attached: [single("terminal.png")] }),
  retina: () => ({ attached: [single("desktop.png")] }),
  photo: () => ({ attached: [single("phone.jpg")] }),
  "8-attachments": () => ({ attached: eight() }),
  name: (world) => ({ paths: named(world, [single("terminal.png")], "") }),
  path: (world) => ({ paths: named(world, [single("terminal.png")], "./") }),
  "8-paths": (world) => ({ paths: named(world, eight(), "./") }),
  paste: (world) => ({ paths: [world.write(join(world.tmp, CLIPBOARD), single("desktop.png"))] }),
};

/** A vision model behind one uplink, which all its requests share. */
function slowVisionModel() {
  let freeAt = 0;
  return async ({ headers, images, text }) => {
    freeAt =
      Math.max(freeAt, performance.now()) + (headers["content-length"] * 8) / UPLINK_BITS_PER_MS;
    await sleep(freeAt - performance.now() + VISION_MS);
    const isNumbered = text.includes("<<<IMAGE");
    const seen = images.map((_, index) => [index + 1, `SEEN-${crypto.randomUUID()}`]);
    return seen
      .map(([k, it]) => (isNumbered ? `<<<IMAGE ${k}>>>\n${it}\n<<<END>>>` : it))
      .join("\n");
  };
}

/** From the prompt until the main model has every picture's text, less the vision model's time. */
async function addedWait(world, extension, scenario) {
  const { path, env, command, lookTool } = extension(world);
  const { attached = [], paths = [] } = scenario(world);
  const pi = await world.pi("1.11", { args: ["--no-extensions", "-e", path], env });
  if (command) await pi.command(command);
  world.models.usualAnswer = slowVisionModel();
  // A main model that has been told nothing reads the files, and then tries the extension's tool.
  const steps = [paths.map((path) => ["read", { path }]), lookTool && [lookTool(paths)]];
  const calls = steps.filter((it) => it?.length && paths.length);
  const informed = Promise.withResolvers();
  world.models.usualReply = async ({ text }) => {
    const seen = new Set(text.match(/SEEN-[\w-]+/g)).size;
    if (seen >= attached.length + paths.length) informed.resolve(performance.now());
    else if (!calls.length) informed.resolve(Infinity);
    else return sleep(MAIN_MS, { toolCalls: calls.shift() });
    return "Done.";
  };
  const images = attached.map((bytes) => ({
    type: "image",
    mimeType: bytes[0] === 0xff ? "image/jpeg" : "image/png",
    data: bytes.toString("base64"),
  }));
  const line = JSON.stringify({
    type: "prompt",
    message: `Why does it fail? ${paths.join(" ")}`,
    images,
  });
  const began = performance.now();
  pi.process.stdin.write(`${line}\n`);
  return (await informed.promise) - began - VISION_MS;
}

async function trial(extension, scenario) {
  const cleanups = [];
  try {
    const world = await World.create({ after: (cleanup) => cleanups.push(cleanup) });
    // As on a machine in use, where Pi has compiled each extension before.
    fs.mkdirSync(join(inputs("singles"), "jiti"), { recursive: true });
    fs.symlinkSync(join(inputs("singles"), "jiti"), join(world.tmp, "jiti"));
    return await addedWait(world, extension, scenario);
  } finally {
    for (const cleanup of cleanups) await cleanup();
  }
}

const table = {};
const ratios = [];
for (const name of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(SCENARIOS)) {
  const waits = Object.values(EXTENSIONS).map(() => []);
  for (let run = 0; run < Number(process.env.RUNS ?? 3); run++) {
    for (const [index, extension] of Object.values(EXTENSIONS).entries())
      waits[index].push(await trial(extension, SCENARIOS[name]));
  }
  const [ours, ...theirs] = waits.map(median);
  ratios.push(Math.min(...theirs) / ours);
  const row = Object.keys(EXTENSIONS).map((it, index) => [it, Math.round(median(waits[index]))]);
  table[name] = { ...Object.fromEntries(row), "times less": +ratios.at(-1).toFixed(1) };
}
console.table(table);
const product = ratios.reduce((all, ratio) => all * ratio);
console.log(`Geometric mean: ${(product ** (1 / ratios.length)).toFixed(2)}`);
