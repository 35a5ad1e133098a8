// Written by `pi-vision install`; edits are overwritten.
// Tells from a text alone whether the daemon may have a file to read.
import type { Manifest } from "./daemon.ts";

/** How `pi -p @file` wraps what it takes for text. */
const ATTACHED = /<file name="([^"\n]*)">\n([^]*?)\n<\/file>\n/g;
/** How a PDF, a photo or a video starts, once Pi has decoded it as text. */
const SIGNATURE = /^(%PDF-\d\.\d ?[\r\n]|\0{3}[^]ftyp)/;

export class FileNames {
  private readonly image: RegExp;
  private readonly document: RegExp;
  private readonly binary: RegExp;

  constructor({ imageName, documentName }: Manifest) {
    this.image = new RegExp(imageName, "i");
    this.document = new RegExp(documentName, "i");
    this.binary = new RegExp(`(?!\\.svg)(${imageName}|${documentName})$`, "i");
  }

  /** A document counts only with an `@`, or as an attachment. */
  areIn(text: string): boolean {
    return this.image.test(text) || (/@|<file name/.test(text) && this.document.test(text));
  }

  /** Only one character after the last name can change which files are meant. */
  upToLastImage(text: string): string {
    const last = [...text.matchAll(new RegExp(`${this.image.source}\\w*[^]?`, "gi"))].at(-1);
    return last ? text.slice(0, last.index + last[0].length) : "";
  }

  /** Whether Pi's `read` may have given the bytes of one of our files as text. */
  isMisread(path: string, text: string): boolean {
    return this.binary.test(path) || SIGNATURE.test(text);
  }

  /** The message with a note in the place of each such file's bytes. */
  withoutBytes(text: string): string {
    return text.replace(ATTACHED, (whole, name: string, content: string) => {
      const isBytes = SIGNATURE.test(content) || content.includes("\0");
      if (!isBytes || !this.binary.test(name)) return whole;
      return `<file name="${name}">[Image omitted: it is not text.]</file>\n`;
    });
  }
}
