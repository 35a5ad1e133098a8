// Written by `pi-vision install`; edits are overwritten. Finds and shows our reports in messages.
import { createHash } from "node:crypto";
import type { ImageContent, TextContent } from "@earendil-works/pi-ai";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Block, Entry, Report, Request } from "./daemon.ts";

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
/** A stored message with images that no hook saw, as the daemon takes it. */
interface Unseen extends Request {
  images: ImageContent[];
  resumes: boolean;
}

export function partsOf({ content }: Pick<Message, "content">): Part[] {
  if (typeof content === "string") return [{ type: "text", text: content }];
  return Array.isArray(content) ? (content as Part[]) : [];
}

export function isBlock(part: Part): part is Block {
  return "visionHandoff" in part;
}

export function imagesOf(parts: Part[]): ImageContent[] {
  return parts.filter((part) => part.type === "image");
}

export function textOf(parts: Part[]): string {
  const texts = parts.flatMap((part) => (part.type === "text" && !isBlock(part) ? part.text : []));
  return texts.join("\n");
}

export function sha256(content: string, encoding: "utf8" | "base64"): string {
  return createHash("sha256").update(content, encoding).digest("hex");
}

export function storedEntries(ctx: ExtensionContext): Entry[] {
  return ctx.sessionManager.getBranch().flatMap((entry) => {
    const isOurs = entry.type === "custom" && entry.customType === ENTRY_TYPE;
    return isOurs && entry.data ? (entry.data as Entry) : [];
  });
}

/** A report covers the images before it. */
function uncovered(parts: Part[]): ImageContent[] {
  return imagesOf(parts.slice(parts.findLastIndex(isBlock) + 1));
}

/** Set if the user cancelled before the message's pictures were read. */
function cancelledRequest(parts: Part[]): Request | undefined {
  return parts.findLast(isBlock)?.visionResume;
}

/** Gives advice once, and an answer once, among the messages that the model is about to get. */
export function shortenReports<M extends Message>(messages: M[]): M[] {
  const said = new Set<string>();
  const isNews = (id: string): boolean => said.size < said.add(id).size;
  const shorten = (part: Part): Part => {
    const shorter = (part as Report).visionShorter;
    if (!shorter || part.type !== "text") return part;
    if (shorter.repeat && !isNews(shorter.repeat.id)) return { ...part, text: shorter.repeat.text };
    return isNews(shorter.advice) ? part : { ...part, text: shorter.text };
  };
  return messages.map((message) => {
    const parts = partsOf(message);
    const content = parts.map(shorten);
    return content.every((part, index) => part === parts[index])
      ? message
      : { ...message, content };
  });
}

/** It is stored, and is the same after a resume, which changes a custom message's timestamp. */
function keyOf(message: Message): string {
  const { role, content, timestamp, toolCallId } = message;
  const sizes = imagesOf(partsOf(message)).map((image) => image.data.length);
  const identity = role === "custom" ? sha256(JSON.stringify(content), "utf8") : timestamp;
  return [role, identity, toolCallId, ...sizes].join(":");
}

/** Nothing of an image, nor of Pi's note that it is missing. */
function withoutImage(part: Part): Part[] {
  if (part.type === "image") return [];
  const isClean = isBlock(part) || part.text.search(OMITTED) < 0;
  return [isClean ? part : { ...part, text: part.text.replace(OMITTED, "") }];
}

export class History {
  /** Reports for messages that were stored without one; `undefined` where the daemon declined. */
  readonly covers = new Map<string, Block | undefined>();
  /** By key, while the daemon decides which of them to fetch. */
  readonly unseen = new Map<string, Unseen>();

  constructor(entries: Entry[]) {
    for (const { kind, key, block } of entries) {
      if (kind === "cover" && key) this.covers.set(key, block);
    }
  }

  /** A tool's images go with the request that they were made for. */
  findUnseen(messages: Message[]): void {
    let request: Message | undefined;
    this.unseen.clear();
    for (const message of messages) {
      if (message.role === "user") request = message;
      const cancelled = cancelledRequest(partsOf(message));
      const images = cancelled ? imagesOf(partsOf(message)) : uncovered(partsOf(message));
      if (!(cancelled || images.length) || this.covers.has(keyOf(message))) continue;
      const { toolName } = message;
      const text = textOf(partsOf(toolName ? (request ?? {}) : message));
      const origin = toolName ? { kind: "tool", name: toolName } : { kind: "other" };
      this.unseen.set(keyOf(message), { text, origin, ...cancelled, images, resumes: !!cancelled });
    }
  }

  /** The message as a model that cannot see should get it: the same object if nothing changes. */
  forBlindModel<M extends Message>(message: M): M {
    const parts = this.withCover(message);
    const covered = parts.slice(0, parts.findLastIndex(isBlock) + 1);
    const cleaned = covered.flatMap(withoutImage);
    const stored = partsOf(message);
    const isSame = covered.every(
      (part, index) => part === cleaned[index] && part === stored[index],
    );
    if (isSame) return message;
    return { ...message, content: [...cleaned, ...parts.slice(covered.length)] };
  }

  /** The newest reference with this hash, and the images of its message. */
  recall(hash: string, ctx: ExtensionContext): unknown {
    for (const entry of ctx.sessionManager.getBranch().toReversed()) {
      if (entry.type !== "message" && entry.type !== "custom_message") continue;
      const message =
        entry.type === "message" ? entry.message : { role: "custom", content: entry.content };
      const parts = this.withCover(message);
      const references = parts.filter(isBlock).flatMap((block) => block.visionHandoff);
      const reference = references.find((it) => it.sha256.startsWith(hash));
      if (reference) return { reference, images: imagesOf(parts) };
    }
    return null;
  }

  private withCover(message: Message): Part[] {
    const parts = partsOf(message);
    const wasCancelled = cancelledRequest(parts) !== undefined;
    const mayHaveCover = this.covers.size > 0 && (wasCancelled || uncovered(parts).length > 0);
    const cover = mayHaveCover ? this.covers.get(keyOf(message)) : undefined;
    if (!cover) return parts;
    return [...parts.filter((part) => !(wasCancelled && isBlock(part))), cover];
  }
}
