// Drives one real Pi over its RPC mode.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { attachment } from "./png.ts";
import { until } from "./world.ts";

export class Pi {
  events = [];
  stderr = "";

  constructor(args, options, models) {
    this.models = models;
    this.process = spawn(process.execPath, args, options);
    this.exited = once(this.process, "exit");
    this.process.stderr.on("data", (chunk) => (this.stderr += chunk));
    let unread = "";
    this.process.stdout.setEncoding("utf8").on("data", (chunk) => {
      const lines = (unread + chunk).split("\n");
      unread = lines.pop();
      this.events.push(...lines.map((line) => JSON.parse(line)));
    });
  }

  get notices() {
    return this.events.filter((event) => event.method === "notify").map((event) => event.message);
  }

  next(matches, from = this.events.length) {
    return until(
      () => (
        assert.equal(this.process.exitCode, null, this.stderr),
        this.events.slice(from).find(matches)
      ),
      String(matches),
    );
  }

  write(command) {
    this.process.stdin.write(`${JSON.stringify(command)}\n`);
  }

  async send(command) {
    const id = crypto.randomUUID();
    const replied = this.next((event) => event.id === id);
    this.write({ id, ...command });
    const reply = await replied;
    assert.ok(reply.success, reply.error);
    return reply.data;
  }

  /** Resolves, once the run has settled, with the last request that the main model received. */
  async ask(message, pictures = []) {
    const settled = this.next((event) => event.type === "agent_settled");
    await this.send({ type: "prompt", message, images: pictures.map(attachment) });
    await settled;
    assert.deepEqual(
      this.events.filter((event) => event.type === "extension_error"),
      [],
    );
    return this.models.main.at(-1);
  }

  /** Runs a slash command, and returns what it showed. */
  async command(message) {
    const before = this.notices.length;
    await this.send({ type: "prompt", message });
    return this.notices.slice(before).join("\n");
  }

  async close() {
    this.process.stdin.end();
    await this.exited;
  }
}
