// Written by `pi-vision install`; edits are overwritten. Starts the daemon and talks to it.
import { execFile } from "node:child_process";
import { createHash, randomUUID } from "node:crypto";
import { Agent, request } from "node:http";
import type { ImageContent, TextContent, Usage } from "@earendil-works/pi-ai";
import type { ToolDefinition } from "@earendil-works/pi-coding-agent";

export interface Manifest {
  binary: { path: string; modifiedNs: string };
  imageName: string;
  tools: Pick<ToolDefinition, "name" | "description" | "parameters">[];
  commands: Record<string, string>;
}
export type Block = TextContent & { visionHandoff: { sha256: string }[] };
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
  covers?: [string, Block][];
  copies?: [number, Omit<ImageContent, "type">][];
  text?: string;
  failed?: boolean;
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
type Line = Reply & { progress?: string; id?: string; ask?: never; proof?: string; error?: string };

// JSON.stringify would pass on half a surrogate pair, which is not valid JSON text to the daemon.
const wellFormed = (key: string, value: unknown): unknown =>
  typeof value === "string" && key !== "data" ? value.toWellFormed() : value;

/** Resolves with the last line of the response. Not `fetch`: Pi routes that through the user's proxy. */
function exchange(
  agent: Agent,
  url: string,
  signal: AbortSignal,
  token?: string,
  body?: unknown,
  onLine?: (line: Line) => void,
): Promise<Line> {
  return new Promise((resolve, reject) => {
    const options = {
      agent,
      signal,
      ...(token && { method: "POST", headers: { authorization: `Bearer ${token}` } }),
    };
    const sent = request(url, options, (response) => {
      let unread = "";
      let last: Line = {};
      const take = (text: string): void => {
        try {
          if (text) last = JSON.parse(text) as Line;
          if (text) onLine?.(last);
        } catch (error) {
          reject(error as Error);
        }
      };
      response.setEncoding("utf8").on("error", reject);
      response.on("data", (chunk: string) => {
        const [first = "", ...others] = chunk.split("\n");
        const lines = [unread + first, ...others];
        unread = lines.pop() ?? "";
        lines.forEach(take);
      });
      response.on("end", () => {
        take(unread);
        if (last.error ?? last.progress ?? last.ask)
          reject(new Error(last.error ?? "the daemon gave no reply"));
        else resolve(last);
      });
    });
    sent.on("error", reject).end(token && Buffer.from(JSON.stringify(body ?? null, wellFormed)));
  });
}

export class Daemon {
  private address: Promise<Address> | undefined;
  private readonly binary: string;

  constructor(binary: string) {
    this.binary = binary;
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
        return await this.send(await address, route, body, signal, listener);
      } catch (error) {
        if (this.address === address) this.address = undefined;
        await address;
        if (isRetry || signal.aborted) throw error;
      }
    }
  }

  /** For news that only matters to a daemon that is running. */
  async tell(route: string, body: unknown): Promise<void> {
    const signal = AbortSignal.timeout(500);
    const sending = this.address?.then((address) => this.send(address, route, body, signal));
    await Promise.race([
      sending,
      new Promise((resolve) => signal.addEventListener("abort", resolve)),
    ]).catch(() => undefined);
  }

  private start(): Promise<Address> {
    return new Promise((resolve, reject) => {
      execFile(
        this.binary,
        ["start", "--json"],
        { timeout: 10_000, windowsHide: true },
        (error, stdout, stderr) => {
          if (error?.code === "ENOENT")
            reject(
              new Error(
                `${this.binary} is missing. Install pi-vision again, then run \`pi-vision install\`.`,
              ),
            );
          else if (error) reject(new Error(stderr.trim() || error.message));
          else resolve(stdout);
        },
      );
    }).then((stdout) => JSON.parse(stdout as string) as Address);
  }

  private async send(
    { url, token }: Address,
    route: string,
    body: unknown,
    signal: AbortSignal,
    listener?: Listener,
  ): Promise<Reply> {
    const agent = new Agent({ keepAlive: true });
    const over = new AbortController();
    try {
      // Another process may have the port by now. The request follows the proof on the same connection.
      const challenge = randomUUID();
      const { proof } = await exchange(
        agent,
        `${url}/healthz?challenge=${challenge}`,
        AbortSignal.any([signal, AbortSignal.timeout(3000)]),
      );
      if (proof !== createHash("sha256").update(`${challenge}:${token}`).digest("hex"))
        throw new Error("the daemon is gone");
      return await exchange(
        agent,
        `${url}/v1/${route}`,
        signal,
        token,
        body,
        ({ progress, id, ask }) => {
          if (progress) listener?.progress(progress);
          if (!id) return;
          void listener
            ?.answer(ask as never, over.signal)
            .catch((error: unknown) => ({ error: String(error) }))
            .then((answer) =>
              exchange(agent, `${url}/v1/answers/${id}`, over.signal, token, answer),
            )
            .catch(() => undefined);
        },
      );
    } finally {
      over.abort();
      agent.destroy();
    }
  }
}
