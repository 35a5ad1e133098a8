// A scratch home and project, with the built binary, real Pi and scripted models.
import assert from "node:assert/strict";
import { execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { stripVTControlCharacters } from "node:util";
import { Models } from "./models.ts";
import { Pi } from "./pi.ts";

const here = (path) => resolve(import.meta.dirname, "..", path);
export const BINARY = process.env.PI_VISION_BINARY ?? here("../../target/debug/pi-vision");
export const OCR_WEIGHTS = here("../.tools/ocr");
export const SAMPLE = here("../../docs/sample.png");
export const PI = {
  "1.11": here("node_modules/pi-new/dist/bundle/cli.js"),
  "0.83": here("node_modules/pi-old/dist/cli.js"),
};
export const fixture = (name) => here(`fixtures/${name}`);
export const count = (text, part) => text.split(part).length - 1;

/** Waits for a state. The limit only turns a hang into a failure. */
export async function until(condition, what = String(condition)) {
  for (const began = Date.now(); Date.now() - began < 30_000; await sleep(10)) {
    const value = await condition();
    if (value) return value;
  }
  assert.fail(`never happened: ${what}`);
}

export async function freePort() {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");
  return port;
}

export function isRunning(pid) {
  try {
    process.kill(pid, 0);
    return !(
      process.platform === "linux" && /\) Z /.test(fs.readFileSync(`/proc/${pid}/stat`, "utf8"))
    );
  } catch {
    return false;
  }
}

export class World {
  binary = BINARY;
  cleanups = [];

  static async create(t, config = {}) {
    const world = new World();
    t.after(() => world.close());
    world.root = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), "pv-")));
    [world.home, world.cwd, world.tmp, world.agent] = [
      "home",
      "project",
      "tmp",
      "home/.pi/agent",
    ].map((name) => join(world.root, name));
    for (const folder of [world.agent, world.cwd, world.tmp])
      fs.mkdirSync(folder, { recursive: true });
    world.models = await Models.start(t);
    // Built from nothing, so that no real key or proxy gets in, and no download can leave the machine.
    world.env = {
      PATH: `${dirname(process.execPath)}:/usr/bin:/bin`,
      HOME: world.home,
      TMPDIR: world.tmp,
      PI_OFFLINE: "1",
      NODE_COMPILE_CACHE: here("../.tools/node-cache"),
      VISION_OCR_MODEL_URL: `${world.models.url}/no-weights`,
    };
    const cost = { input: 2, output: 10, cacheRead: 0, cacheWrite: 0 };
    const model = (id, ...input) => ({
      id,
      input,
      contextWindow: 200000,
      maxTokens: 4096,
      ...(id.startsWith("eye") && { cost }),
    });
    const provider = (api, ...models) => ({
      api,
      baseUrl: world.models.url,
      apiKey: `pi-key-for-${api}`,
      models,
    });
    const providers = {
      mock: provider(
        "openai-completions",
        model("text", "text"),
        model("multimodal", "text", "image"),
        model("eye", "text", "image"),
      ),
      gem: provider("google-generative-ai", model("eye-g", "text", "image")),
      claude: provider("anthropic-messages", model("eye-c", "text", "image")),
    };
    world.write(join(world.agent, "models.json"), { providers });
    world.configure(config);
    return world;
  }

  get configFile() {
    return join(this.agent, "vision-handoff.json");
  }

  state(name) {
    return join(this.agent, "vision-handoff", name);
  }

  daemon() {
    return JSON.parse(fs.readFileSync(this.state("daemon.json"), "utf8"));
  }

  async killDaemon() {
    const { pid } = this.daemon();
    process.kill(pid, "SIGKILL");
    await until(() => !isRunning(pid));
  }

  configure(config) {
    this.settings = config;
    this.write(this.configFile, {
      model: "vision",
      baseUrl: this.models.url,
      apiKey: "test-key",
      ...config,
    });
  }

  write(name, content) {
    const path = resolve(this.cwd, name);
    fs.mkdirSync(dirname(path), { recursive: true });
    fs.writeFileSync(
      path,
      typeof content === "string" || Buffer.isBuffer(content) ? content : JSON.stringify(content),
    );
    return path;
  }

  /** Writes `ca.pem`, and returns a key and a certificate from it for 127.0.0.1. */
  certify() {
    const issue = (name, more = "") => {
      const request = `req -x509 -newkey rsa:2048 -nodes -subj /CN=${name}`;
      const args = `${request} -keyout ${name}.key -out ${name}.pem ${more}`.trim().split(" ");
      execFileSync("openssl", args, { cwd: this.cwd, stdio: "ignore" });
    };
    issue("ca");
    const extensions = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    issue("leaf", `-CA ca.pem -CAkey ca.key ${extensions}`);
    const read = (name) => fs.readFileSync(join(this.cwd, name));
    return { key: read("leaf.key"), cert: read("leaf.pem") };
  }

  run(program, args, { env = {}, input = "", timeout = 120_000 } = {}) {
    return new Promise((done) => {
      const options = {
        cwd: this.cwd,
        env: { ...this.env, ...env },
        maxBuffer: 1 << 28,
        timeout,
      };
      const child = execFile(program, args, options, (error, stdout, stderr) =>
        done({ code: error ? (error.code ?? error.signal) : 0, stdout, stderr }),
      );
      child.stdin.on("error", () => {}).end(input);
    });
  }

  /** What a program draws on a terminal, up to a moment after `last`. */
  async inTerminal(program, args, last) {
    const driver = resolve(import.meta.dirname, "terminal.py");
    const { stdout } = await this.run("python3", [driver, last, program, ...args]);
    return stripVTControlCharacters(stdout);
  }

  cli(args, options?) {
    return this.run(this.binary, args, options);
  }

  async json(args, options?) {
    const { stdout, stderr } = await this.cli([...args, "--json"], options);
    assert.ok(stdout, stderr);
    return JSON.parse(stdout);
  }

  async describe(args, options?) {
    return (await this.json(["describe", ...args], options)).results[0];
  }

  async install() {
    this.installed ??= this.cli(["install"]);
    assert.equal((await this.installed).code, 0);
  }

  async pi(version, { args = [], env = {}, cwd = this.cwd, model = "text" } = {}) {
    await this.install();
    const pi = new Pi(
      [PI[version], "--mode", "rpc", "--provider", "mock", "--model", model, ...args],
      { cwd, env: { ...this.env, ...env } },
      this.models,
    );
    this.cleanups.push(() => pi.close());
    pi.sessionFile = (await pi.send({ type: "get_state" })).sessionFile;
    return pi;
  }

  /** Pi on a terminal, once its editor takes keys. */
  async tui(version) {
    await this.install();
    const command = [process.execPath, PI[version], "--provider", "mock", "--model", "text"];
    const driver = "import pty, sys; pty.spawn(sys.argv[1:])";
    const sayingPid = ["sh", "-c", 'echo $$; exec "$@"', "sh", ...command];
    const child = spawn("python3", ["-c", driver, ...sayingPid], { cwd: this.cwd, env: this.env });
    const exited = once(child, "exit");
    let drawn = "";
    child.stdout.on("data", (chunk) => (drawn += chunk));
    // Pi itself, which would otherwise outlive the driver and write while its home is removed.
    this.cleanups.push(() => (process.kill(parseInt(drawn), "SIGKILL"), exited));
    await until(
      async () => drawn.includes("vision-handoff") && (await this.json(["status"])).sessions,
    );
    return { type: (keys) => child.stdin.write(keys) };
  }

  /** Every file under the home folder that holds `text`. */
  filesHolding(text) {
    const files = fs
      .readdirSync(this.home, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile());
    return files
      .map((entry) => join(entry.parentPath, entry.name))
      .filter((file) => fs.readFileSync(file).includes(text));
  }

  async close() {
    await Promise.all(this.cleanups.map((cleanup) => cleanup()));
    await this.run(BINARY, ["stop"]);
    fs.rmSync(this.root, { recursive: true, force: true });
  }
}
