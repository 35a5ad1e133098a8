// Small pictures for tests that care only which picture it is.
import { crc32, deflateSync } from "node:zlib";

function chunk(kind, data) {
  const body = Buffer.concat([Buffer.from(kind), data]);
  const word = (value) => Buffer.from(Uint32Array.of(value).buffer).reverse();
  return Buffer.concat([word(data.length), body, word(crc32(body))]);
}

/** A grey PNG with a square whose place and shade depend on `seed`. */
export function png(seed = 0, width = 64, height = 48) {
  const header = Buffer.from([0, 0, 0, 0, 0, 0, 0, 0, 8, 0, 0, 0, 0]);
  header.writeUInt32BE(width, 0);
  header.writeUInt32BE(height, 4);
  const rows = Buffer.alloc((width + 1) * height, 230);
  for (let y = 0; y < height; y++) {
    rows[y * (width + 1)] = 0;
    const left = y * (width + 1) + 1 + (seed % 40);
    if (y >= 8 && y < 24) rows.fill(Math.floor(seed / 40) % 200, left, left + 16);
  }
  return Buffer.concat([
    Buffer.from("\x89PNG\r\n\x1a\n", "latin1"),
    chunk("IHDR", header),
    chunk("IDAT", deflateSync(rows)),
    chunk("IEND", Buffer.alloc(0)),
  ]);
}

export const attachment = (bytes) => ({
  type: "image",
  mimeType: "image/png",
  data: bytes.toString("base64"),
});
export const sizeOf = (bytes) => `${bytes.readUInt32BE(16)}x${bytes.readUInt32BE(20)}`;
