// Written by `pi-vision install`; edits are overwritten. Loads the shim for this binary.
import { spawnSync } from "node:child_process";
import { readFileSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import type { Manifest } from "./daemon.ts";

const folder = dirname(fileURLToPath(import.meta.url));
const readManifest = (): Manifest =>
  JSON.parse(readFileSync(join(folder, "manifest.json"), "utf8")) as Manifest;

export default async function (pi: ExtensionAPI): Promise<void> {
  const { path, modifiedNs } = readManifest().binary;
  const binary = statSync(path, { bigint: true, throwIfNoEntry: false });
  if (String(binary?.mtimeNs) !== modifiedNs) {
    spawnSync(binary ? path : "pi-vision", ["install", "--into", folder], {
      stdio: "ignore",
      timeout: 2000,
    });
  }
  const manifest = readManifest();
  (await import("./hooks.ts")).register(pi, manifest, manifest.binary.path);
}
