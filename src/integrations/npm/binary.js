// Finds the binary, which npm has installed as this platform's optional dependency.
import { createRequire } from "node:module";
import process from "node:process";

/** @returns {string} Its path or, if npm has left it out, its name within its package. */
export function findBinary() {
  const require = createRequire(import.meta.url);
  const { name } = /** @type {{ name: string }} */ (require("../package.json"));
  const holder = `${name}-${process.platform}-${process.arch}`;
  const file = process.platform === "win32" ? "pi-vision.exe" : "pi-vision";
  try {
    return require.resolve(`${holder}/${file}`);
  } catch {
    return `${holder}/${file}`;
  }
}
