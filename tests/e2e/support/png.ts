// Small pictures for tests that care only which picture it is.
import { randomFillSync } from "node:crypto";
import { crc32, deflateSync } from "node:zlib";

function chunk(kind, data) {
  const body = Buffer.concat([Buffer.from(kind), data]);
  const word = (value) => Buffer.from(Uint32Array.of(value).buffer).reverse();
  return Buffer.concat([word(data.length), body, word(crc32(body))]);
}

/** `paint` gets each row's grey levels to change, and its number. */
function greyPng(width, height, paint) {
  const header = Buffer.from([0, 0, 0, 0, 0, 0, 0, 0, 8, 0, 0, 0, 0]);
  header.writeUInt32BE(width, 0);
  header.writeUInt32BE(height, 4);
  const rows = Buffer.alloc((width + 1) * height, 230);
  for (let y = 0; y < height; y++) {
    const start = y * (width + 1);
    rows[start] = 0;
    paint(rows.subarray(start + 1, start + 1 + width), y);
  }
  return Buffer.concat([
    Buffer.from("\x89PNG\r\n\x1a\n", "latin1"),
    chunk("IHDR", header),
    chunk("IDAT", deflateSync(rows)),
    chunk("IEND", Buffer.alloc(0)),
  ]);
}

/** With a square whose place and shade depend on `seed`. */
export function png(seed = 0, width = 64, height = 48) {
  const left = seed % 40;
  return greyPng(width, height, (row, y) => {
    if (y >= 8 && y < 24) row.fill(Math.floor(seed / 40) % 200, left, left + 16);
  });
}

/** Lines of strokes, each unlike the others, which OCR has to read as if they were print. */
export function stripes(width, height) {
  return greyPng(width, height, (row, y) => {
    if (y % 20 > 10) return;
    const line = Math.floor(y / 20);
    for (let x = 20; x < width - 20; x++) {
      const isInked = Math.sin(x * 0.9 + Math.sin(x * 0.13 + line) * 3 + (y % 20) * 0.3) > 0.6;
      if (isInked && x % 60 > 6) row[x] = 20;
    }
  });
}

export const blank = (width, height) => greyPng(width, height, () => {});

/** As hard to compress as a photograph. */
export const noise = (width, height) => greyPng(width, height, (row) => randomFillSync(row));

export const attachment = (bytes) => ({
  type: "image",
  mimeType: "image/png",
  data: bytes.toString("base64"),
});
export const sizeOf = (bytes) => `${bytes.readUInt32BE(16)}x${bytes.readUInt32BE(20)}`;
