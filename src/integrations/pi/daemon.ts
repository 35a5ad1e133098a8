// Written by `pi-vision install`; edits are overwritten. Starts the daemon and talks to it.
import { execFile } from "node:child_process";
import { createHash, randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import type { IncomingMessage } from "node:http";
import { tmpdir } from "node:os";
import type { ImageContent, TextContent, Usage } from "@earendil-works/pi-ai";
import type { ToolDefinition } from "@earendil-works/pi-coding-agent";

// An import would also load what its getters lead to, which takes 10 ms of Pi's start.
const { Agent, request } = process.getBuiltinModule("node:http");

/** The daemon writes a line every second while it works. */
const MAX_SILENT_SECONDS = 5;

const FORWARDED =
  /^(VISION_.*|(https?|all|no)_proxy|SSL_CERT_(FILE|DIR)|PATH|SYSTEMROOT|HOME|USERPROFILE|WSL_DISTRO_NAME)$/i;

/** The daemon asks for any other that the config refers to. */
export function forwardedVariables(): object {
  const variables = Object.entries(process.env).filter(([name]) => FORWARDED.test(name));
  return { ...Object.fromEntries(variables), TMPDIR: tmpdir() };
}

export interface Manifest {
  binary: { path: string; modifiedNs: string };
  imageName: string;
  documentName: string;
  tools: Pick<ToolDefinition, "name" | "description" | "parameters">[];
  commands: [name: string, description: string][];
}
export interface Shorter {
  advice: string;
  text: string;
  repeat?: { id: string; text: string };
}
export type Report = TextContent & { visionShorter?: Shorter };
/** What the daemon was asked to read, without the images. */
export interface Request {
  text: string;
  origin: { kind: string; name?: string; path?: string };
}
export type Block = Report & { visionHandoff: { sha256: string }[]; visionResume?: Request };
export interface Entry {
  kind: string;
  key?: string;
  block?: Block;
  title?: string;
  text?: string;
  failed?: boolean;
}
export interface Reply {
  gate?: { open: boolean; blind: boolean };
  block?: Block;
  covers?: [key: string, Block][];
  copies?: [index: number, Omit<ImageContent, "type">][];
  text?: string;
  failed?: boolean;
  texts?: string[];
  cancelled?: boolean;
  shorter?: Shorter;
  shown?: string;
  warnings?: string[];
  entries?: Entry[];
  usage?: { kind: string; provider: string; model: string; usage: Usage };
  overruled?: string[];
}
export interface Listener {
  progress(text: string): void;
  answer(ask: never, signal: AbortSignal): Promise<unknown>;
}
interface Address {
  url: string;
  token: string;
}
interface Line extends Reply {
  heartbeat?: boolean;
  progress?: string;
  id?: string;
  ask?: never;
  proof?: string;
  error?: string;
}

class SilenceError extends Error {}

export class Daemon {
  private address: Promise<Address> | undefined;
  private readonly binaries: string[];

  /** The first of `binaries` that is still installed is used. */
  constructor(binaries: string[]) {
    this.binaries = binaries;
  }

  /** Starts the daemon if need be, and once more if it turns out to have gone. */
  async call(
    route: string,
    body: unknown,
    signal: AbortSignal,
    listener: Listener,
  ): Promise<Reply> {
    for (let isRetry = false; ; isRetry = true) {
      const address = (this.address ??= this.start());
      try {
        return await new Connection(await address).send(route, body, signal, listener);
      } catch (error) {
        if (this.address === address) this.address = undefined;
        // Throws if it could not even be started.
        await address;
        if (isRetry || signal.aborted || error instanceof SilenceError) throw error;
      }
    }
  }

  /** For news that only matters to a daemon that is running. */
  async tell(route: string, body: unknown): Promise<void> {
    const signal = AbortSignal.timeout(500);
    const sent = this.address?.then((address) => new Connection(address).send(route, body, signal));
    const timedOut = new Promise((resolve) => signal.addEventListener("abort", resolve));
    await Promise.race([sent, timedOut]).catch(() => undefined);
  }

  private async start(): Promise<Address> {
    const binary = this.binaries.find((it) => existsSync(it)) ?? this.binaries[0] ?? "pi-vision";
    const json = await new Promise<string>((resolve, reject) => {
      const options = { timeout: 10_000, windowsHide: true };
      execFile(binary, ["start", "--json"], options, (error, stdout, stderr) => {
        if (!error) return resolve(stdout);
        const missing = `${binary} is missing. Install pi-vision again, then run \`pi-vision install\`.`;
        reject(new Error(error.code === "ENOENT" ? missing : stderr.trim() || error.message));
      });
    });
    return JSON.parse(json) as Address;
  }
}

/** One request. Not `fetch`, which Pi routes through the user's proxy. */
class Connection {
  private readonly agent = new Agent({ keepAlive: true });
  private readonly over = new AbortController();
  private readonly address: Address;
  private silentSeconds = 0;

  constructor(address: Address) {
    this.address = address;
  }

  async send(
    route: string,
    body: unknown,
    cancel: AbortSignal,
    listener?: Listener,
  ): Promise<Reply> {
    const signal = AbortSignal.any([cancel, this.over.signal]);
    // Counted in ticks, so that a laptop's sleep or a busy Pi is not held against the daemon.
    const watchdog = setInterval(() => {
      if (++this.silentSeconds >= MAX_SILENT_SECONDS) this.over.abort();
    }, 1000);
    let isProved = false;
    try {
      await this.checkProof(signal);
      isProved = true;
      return await this.exchange(`v1/${route}`, signal, body, (line) => this.hear(line, listener));
    } catch (error) {
      if (!isProved || !this.over.signal.aborted) throw error;
      throw new SilenceError("the daemon has stopped answering; see `pi-vision status`");
    } finally {
      clearInterval(watchdog);
      this.over.abort();
      this.agent.destroy();
    }
  }

  /** Another process may have the port by now. The request follows on the same connection. */
  private async checkProof(signal: AbortSignal): Promise<void> {
    const challenge = randomUUID();
    const { proof } = await this.exchange(`healthz?challenge=${challenge}`, signal);
    const expected = createHash("sha256").update(`${challenge}:${this.address.token}`);
    if (proof !== expected.digest("hex")) throw new Error("the daemon is gone");
  }

  private hear({ progress, id, ask }: Line, listener?: Listener): void {
    if (progress) listener?.progress(progress);
    if (!id || !listener) return;
    const { signal } = this.over;
    void listener
      .answer(ask as never, signal)
      .catch((error: unknown) => ({ error: String(error) }))
      .then((answer) => this.exchange(`v1/answers/${id}`, signal, answer ?? null))
      .catch(() => undefined);
  }

  /** Resolves with the last line of the response. Only a request with a body has the token. */
  private async exchange(
    path: string,
    signal: AbortSignal,
    body?: unknown,
    onLine?: (line: Line) => void,
  ): Promise<Line> {
    const { url, token } = this.address;
    const isPost = body !== undefined;
    const post = { method: "POST", headers: { authorization: `Bearer ${token}` } };
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      request(`${url}/${path}`, { agent: this.agent, signal, ...(isPost && post) }, resolve)
        .on("error", reject)
        .end(isPost ? Buffer.from(JSON.stringify(body, wellFormed)) : undefined);
    });
    let last: Line = {};
    for await (const text of linesOf(response)) {
      this.silentSeconds = 0;
      last = JSON.parse(text) as Line;
      onLine?.(last);
    }
    if (last.error) throw new Error(last.error);
    if (last.heartbeat ?? last.progress ?? last.ask) throw new Error("the daemon gave no reply");
    return last;
  }
}

/** Not `readline`, which also splits at U+2028. */
async function* linesOf(response: IncomingMessage): AsyncGenerator<string> {
  let unfinished = "";
  for await (const chunk of response.setEncoding("utf8")) {
    const lines = (chunk as string).split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? "";
    yield* lines;
  }
  if (unfinished) yield unfinished;
}

/** JSON.stringify would pass on half a surrogate pair, which the daemon refuses. */
function wellFormed(key: string, value: unknown): unknown {
  return typeof value === "string" && key !== "data" ? value.toWellFormed() : value;
}
