// What Pi loads from the npm package. The shim beside it was written by the same build.
import { readFileSync } from "node:fs";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import type { Manifest } from "../pi/daemon.ts";
import { register } from "../pi/hooks.ts";
import { findBinary } from "./binary.js";

export default function (pi: ExtensionAPI): void {
  const file = new URL("../pi/manifest.json", import.meta.url);
  const manifest = JSON.parse(readFileSync(file, "utf8")) as Manifest;
  register(pi, manifest, findBinary());
}
