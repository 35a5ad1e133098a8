// Written by `pi-vision install`; edits are overwritten. Finds and shows our reports in Pi's messages.
import { createHash } from "node:crypto";
import type { ImageContent, TextContent } from "@earendil-works/pi-ai";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Block, Entry } from "./daemon.ts";

export const ENTRY_TYPE = "vision-handoff";
// What Pi writes about an image that it will not send, which would contradict our report.
const OMITTED = /\n*\[(?:Current model does not support images\.|Image omitted:)[^\]\n]*\]/g;

export type Part = TextContent | ImageContent;
export interface Message {
  role: string;
  content?: unknown;
  timestamp?: number;
  toolName?: string;
  toolCallId?: string;
}

export const partsOf = ({ content }: Pick<Message, "content">): Part[] =>
  typeof content === "string"
    ? [{ type: "text", text: content }]
    : Array.isArray(content)
      ? (content as Part[])
      : [];
export const isBlock = (part: Part): part is Block => "visionHandoff" in part;
export const imagesOf = (parts: Part[]): ImageContent[] =>
  parts.filter((part) => part.type === "image");
export const textOf = (parts: Part[]): string =>
  parts.flatMap((part) => (part.type === "text" && !isBlock(part) ? part.text : [])).join("\n");
/** A report covers the images before it. */
const uncovered = (parts: Part[]): ImageContent[] =>
  imagesOf(parts.slice(parts.findLastIndex(isBlock) + 1));

export const storedEntries = (ctx: ExtensionContext): Entry[] =>
  ctx.sessionManager
    .getBranch()
    .flatMap((entry) =>
      entry.type === "custom" && entry.customType === ENTRY_TYPE && entry.data
        ? (entry.data as Entry)
        : [],
    );

/** The same after a resume, which changes the timestamp of a custom message. */
function keyOf(message: Message): string {
  const sizes = imagesOf(partsOf(message)).map((image) => image.data.length);
  const identity =
    message.role === "custom"
      ? createHash("sha256").update(JSON.stringify(message.content)).digest("hex")
      : message.timestamp;
  return [message.role, identity, message.toolCallId, ...sizes].join(":");
}

export class History {
  /** Reports for messages that were stored without one; `undefined` where the daemon declined. */
  readonly covers = new Map<string, Block | undefined>();

  constructor(entries: Entry[]) {
    for (const { kind, key, block } of entries)
      if (kind === "cover" && key) this.covers.set(key, block);
  }

  /** The messages with images that no hook saw, each with the request that it belongs to. */
  unseen(messages: Message[]): [string, unknown][] {
    let request: Message | undefined;
    return messages.flatMap((message): [string, unknown][] => {
      if (message.role === "user") request = message;
      const images = uncovered(partsOf(message));
      if (!images.length || this.covers.has(keyOf(message))) return [];
      const origin = message.toolName
        ? { kind: "tool", name: message.toolName }
        : { kind: "other" };
      return [
        [
          keyOf(message),
          { text: textOf(partsOf(message.toolName ? (request ?? {}) : message)), images, origin },
        ],
      ];
    });
  }

  /** The message as a model that cannot see should get it: the report, and no sign of a missing image. */
  forBlindModel<M extends Message>(message: M): M {
    const parts = this.withCover(message);
    const end = parts.findLastIndex(isBlock);
    const isStale = (part: Part, index: number): boolean =>
      index < end && !isBlock(part) && (part.type === "image" || part.text.search(OMITTED) >= 0);
    if (!parts.some(isStale)) return message;
    const content = parts.flatMap((part, index) =>
      !isStale(part, index)
        ? part
        : part.type === "text"
          ? { ...part, text: part.text.replace(OMITTED, "") }
          : [],
    );
    return { ...message, content };
  }

  recall(hash: string, ctx: ExtensionContext): unknown {
    for (const entry of ctx.sessionManager.getBranch().toReversed()) {
      const parts =
        entry.type === "message"
          ? this.withCover(entry.message)
          : entry.type === "custom_message"
            ? this.withCover({ role: "custom", content: entry.content })
            : [];
      const reference = parts
        .filter(isBlock)
        .flatMap((block) => block.visionHandoff)
        .find(({ sha256 }) => sha256.startsWith(hash));
      if (reference) return { reference, images: imagesOf(parts) };
    }
    return null;
  }

  private withCover(message: Message): Part[] {
    const parts = partsOf(message);
    const cover =
      this.covers.size && uncovered(parts).length ? this.covers.get(keyOf(message)) : undefined;
    return cover ? [...parts, cover] : parts;
  }
}
