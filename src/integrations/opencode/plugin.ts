// Written by `pi-vision install opencode`; edits are overwritten.
// Puts the daemon's report in the place of each picture that the session's model cannot take.
import { readFileSync } from "node:fs";

import { Daemon, forwardedVariables, type Manifest } from "./daemon.ts";

/** So many messages and tool calls keep their pictures from before OpenCode shrank them. */
const ORIGINALS_KEPT = 8;

interface Model {
  providerID: string;
  modelID: string;
}
interface File {
  mime: string;
  url: string;
  source?: { path?: string };
}
interface Part extends Partial<File> {
  type: string;
  text?: string;
  synthetic?: boolean;
  tool?: string;
  callID?: string;
  state?: { input?: { filePath?: string }; output?: string; attachments?: File[] };
}
interface Message {
  info: { id: string; sessionID: string; role: string; model?: Model; error?: unknown };
  parts: Part[];
}
interface Provider {
  id: string;
  models: Record<string, { capabilities: { input: Record<string, boolean> } }>;
}
interface Host {
  directory: string;
  client: { config: { providers(): Promise<{ data?: { providers: Provider[] } }> } };
}
interface ToolOutput {
  attachments?: File[];
  /** From an MCP server. */
  content?: { type: string; mimeType?: string; data?: string }[];
}
/** As the daemon takes it. */
interface Image {
  /** For us alone: the same in every request. */
  id: string;
  url: string;
  originalUrl?: string;
  path?: string;
  tool?: string;
  index: number;
  words: string;
  isNewest: boolean;
}

function kindOf({ mime = "" }: Partial<File>): string | undefined {
  if (mime === "application/pdf") return "pdf";
  return /^(image|video)\//.exec(mime)?.[1];
}

function filesOf(part: Part): File[] {
  const files = part.type === "file" ? [part as File] : (part.state?.attachments ?? []);
  return files.filter(kindOf);
}

function wordsOf({ parts }: Message): string {
  const typed = parts.filter(({ type, synthetic }) => type === "text" && !synthetic);
  return typed
    .map(({ text }) => text)
    .join("\n")
    .replace(/\[(Image|PDF) \d+\]/g, "")
    .trim();
}

class Reporter {
  private readonly host: Host;
  private readonly daemon: Daemon;
  private readonly originals = new Map<string, string[]>();
  private readonly models = new Map<string, Model>();
  private readonly running = new Map<string, AbortController>();
  /** By image. They keep a conversation as it was while the daemon cannot be reached. */
  private readonly lastTexts = new Map<string, string>();
  readonly compacting = new Set<string>();

  constructor(host: Host) {
    const file = new URL("./manifest.json", import.meta.url);
    this.host = host;
    this.daemon = new Daemon([(JSON.parse(readFileSync(file, "utf8")) as Manifest).binary.path]);
  }

  noteMessage({ info, parts }: Message): void {
    if (info.model) this.models.set(info.sessionID, info.model);
    this.keepOriginals(
      info.id,
      parts.flatMap(filesOf).map(({ url }) => url),
    );
  }

  noteToolOutput(callID: string, { attachments, content }: ToolOutput): void {
    const images = content?.filter(({ type }) => type === "image");
    const fromServer = images?.map(({ mimeType, data }) => `data:${mimeType};base64,${data}`);
    this.keepOriginals(
      callID,
      attachments?.filter(kindOf).map(({ url }) => url) ?? fromServer ?? [],
    );
  }

  cancel(sessionID: string): void {
    this.running.get(sessionID)?.abort();
  }

  async transform(messages: Message[]): Promise<void> {
    const sessionID = messages[0]?.info.sessionID ?? "";
    const isCompacting = this.compacting.delete(sessionID);
    if (!messages.some(({ parts }) => parts.flatMap(filesOf).length)) return;
    const takes = await this.inputsOf(sessionID, messages);
    const images = this.imagesIn(messages, takes);
    if (!images.size) return;

    const texts = await this.read(sessionID, [...images.values()]);
    const reports = new Map([...images.keys()].map((file, index) => [file, texts[index] ?? ""]));
    for (const message of messages) {
      message.parts = message.parts.flatMap((part) => withReports(part, reports, isCompacting));
    }
  }

  private keepOriginals(id: string, urls: string[]): void {
    if (urls.length) this.originals.set(id, urls);
    for (const old of [...this.originals.keys()].slice(0, -ORIGINALS_KEPT))
      this.originals.delete(old);
  }

  private async inputsOf(sessionID: string, all: Message[]): Promise<Record<string, boolean>> {
    const model = this.models.get(sessionID) ?? all.findLast(({ info }) => info.model)?.info.model;
    const providers = (await this.host.client.config.providers()).data?.providers;
    const provider = providers?.find(({ id }) => id === model?.providerID);
    return provider?.models[model?.modelID ?? ""]?.capabilities.input ?? {};
  }

  private imagesIn(messages: Message[], takes: Record<string, boolean>): Map<File, Image> {
    const images = new Map<File, Image>();
    const lastReply = messages.findLastIndex(
      ({ info, parts }) => info.role === "assistant" && parts.length,
    );
    let words = "";
    for (const [place, message] of messages.entries()) {
      const isUsers = message.info.role === "user";
      if (isUsers) words = wordsOf(message);
      // A tool's result is stored in the reply that called it.
      const isNewest = place > lastReply || place === messages.length - 1;
      for (const part of isUsers ? [undefined] : message.parts) {
        const files = (part ? [part] : message.parts).flatMap(filesOf);
        const originals = this.originals.get(part?.callID ?? message.info.id);
        for (const [index, file] of files.entries()) {
          if (takes[kindOf(file) ?? ""]) continue;
          const original = originals?.length === files.length ? originals[index] : undefined;
          const originalUrl = isNewest && original !== file.url ? original : undefined;
          const path = part?.state?.input?.filePath ?? file.source?.path;
          images.set(file, {
            id: `${part?.callID ?? message.info.id} ${index}`,
            url: file.url,
            originalUrl,
            path,
            tool: part?.tool,
            index,
            words,
            isNewest,
          });
        }
      }
    }
    return images;
  }

  /** Never throws: a daemon that cannot be reached must not end the turn. */
  private async read(sessionID: string, images: Image[]): Promise<string[]> {
    const env = forwardedVariables();
    const body = {
      cwd: this.host.directory,
      env,
      session: { id: "opencode", listens: true },
      event: { conversation: sessionID, images },
    };
    const cancel = new AbortController();
    this.running.set(sessionID, cancel);
    try {
      const { texts, text } = await this.daemon.call("reports", body, cancel.signal, {
        progress: () => undefined,
        answer: async ({ names }: { names?: string[] }) =>
          names && Object.fromEntries(names.map((name) => [name, process.env[name]])),
      });
      if (!texts) throw new Error(text);
      images.forEach(({ id }, index) => this.lastTexts.set(id, texts[index] ?? ""));
      return texts;
    } catch (error) {
      const note = `[An image was not read. pi-vision: ${(error as Error).message}]`;
      return images.map(({ id }) => this.lastTexts.get(id) ?? note);
    } finally {
      this.running.delete(sessionID);
    }
  }
}

function withReports(part: Part, reports: Map<File, string>, isCompacting: boolean): Part[] {
  const texts = filesOf(part).flatMap((file) => reports.get(file) ?? []);
  if (!texts.length) return [part];
  const report: Part = { ...part, type: "text", text: texts.join("\n"), synthetic: true };
  if (!part.state) return [report];
  const attachments = part.state.attachments?.filter((file) => !reports.has(file));
  // The summariser gets only the start of a tool's output.
  if (isCompacting) return [{ ...part, state: { ...part.state, attachments } }, report];
  const output = `${part.state.output}\n${report.text}`;
  return [{ ...part, state: { ...part.state, attachments, output } }];
}

export async function PiVision(host: Host): Promise<object> {
  const reporter = new Reporter(host);
  return {
    "chat.message": async (
      _: unknown,
      { message, parts }: { message: Message["info"]; parts: Part[] },
    ) => reporter.noteMessage({ info: message, parts }),
    "tool.execute.after": async ({ callID }: { callID: string }, output?: ToolOutput) =>
      reporter.noteToolOutput(callID, output ?? {}),
    "experimental.session.compacting": async ({ sessionID }: { sessionID: string }) =>
      void reporter.compacting.add(sessionID),
    "experimental.chat.messages.transform": (_: unknown, { messages }: { messages: Message[] }) =>
      reporter.transform(messages),
    event: async ({ event }: { event: { type: string; properties: { sessionID: string } } }) => {
      if (event.type === "session.idle") reporter.cancel(event.properties.sessionID);
    },
  };
}
