// A running remote controller in a scratch world.
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { join } from "node:path";
import { HANG } from "./models.ts";
import { PI, until, World } from "./world.ts";

export class Remote {
  output = "";

  static async start(t, version = "1.11", limits = {}) {
    const world = await World.create(t);
    const file = join(world.home, ".config/kipsel/controller.json");
    const [token] = (await world.cli(["remote", "init"])).stdout.match(/\b[0-9a-f]{64}\b/);
    const config = JSON.parse(fs.readFileSync(file, "utf8"));
    config.external.port = 0;
    const pi = world.write("../pi", `#!/bin/sh\nexec node ${PI[version]} "$@"\n`);
    fs.chmodSync(pi, 0o755);
    const profiles = {
      plain: { model: "mock/text" },
      blind: { model: "mock/text", vision: false },
      broken: { model: "nobody/nothing" },
    };
    world.write(file, {
      ...config,
      profiles,
      limits,
      terminal: { executable: "xterm", display: ":0", piExecutable: pi },
    });
    // The main model echoes the last message, and hangs when told to.
    world.models.usualReply = ({ texts }) =>
      texts.at(-1).includes("HANG") ? HANG() : `Echo: ${texts.at(-1)}`;
    return Object.assign(new Remote(), { world, token, file }).serve();
  }

  spawn(...args) {
    const child = spawn(this.world.binary, ["remote", ...args], {
      cwd: this.world.cwd,
      env: this.world.env,
    });
    child.text = "";
    for (const stream of [child.stdout, child.stderr])
      stream.on("data", (chunk) => (child.text += chunk));
    child.exited = once(child, "exit");
    this.world.cleanups.push(() => (child.kill(), child.exited));
    return child;
  }

  async serve() {
    this.process = this.spawn("serve");
    [this.url] = await until(() => this.process.text.match(/http:\S+/));
    return this;
  }

  /** The reply, or `"409 session-busy"` for a refusal. */
  async api(route, body?, headers = {}) {
    const sent = {
      method: body ? "POST" : "GET",
      headers: {
        authorization: `Bearer ${this.token}`,
        "content-type": "application/json",
        ...headers,
      },
    };
    const response = await fetch(`${this.url}/v1/${route}`, {
      ...sent,
      body: typeof body === "object" ? JSON.stringify(body) : body,
    });
    const reply = await response.json();
    return response.ok ? reply : `${response.status} ${reply.error}`;
  }

  async submit(alias, text, images = []) {
    const reply = await this.api("jobs", { requestId: crypto.randomUUID(), alias, text, images });
    return reply.job?.requestId ?? reply;
  }

  async result(requestId) {
    return (await this.api(`jobs/result?requestId=${requestId}`)).job;
  }

  async hang(alias) {
    const before = this.world.models.main.length;
    const id = await this.submit(alias, "HANG");
    await until(() => this.world.models.main.length > before);
    return id;
  }

  async say(text, more = {}) {
    return (
      await this.api("chat", { id: crypto.randomUUID(), chat: "admin", text, ...more })
    ).replies.join("");
  }
}
