#!/usr/bin/env node
// The `pi-vision` command of the npm package.
import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import process from "node:process";
import { findBinary } from "./binary.js";

/** For where Node cannot become another program. @param {string} binary @param {string[]} args */
function runAsChild(binary, args) {
  const child = spawn(binary, args, { stdio: "inherit" });
  // The terminal gives Ctrl+C to the child as well, and twice would mean "quit".
  process.on("SIGINT", () => process.stdin.isTTY || child.kill("SIGINT"));
  for (const signal of /** @type {const} */ (["SIGTERM", "SIGHUP"])) {
    process.on(signal, () => child.kill(signal));
  }
  child.on("error", fail);
  child.on("exit", (code) => process.exit(code ?? 1));
}

/** @param {unknown} error */
function fail(error) {
  process.stderr.write(`pi-vision: ${/** @type {Error} */ (error).message}\n`);
  process.exit(1);
}

try {
  const binary = findBinary();
  if (!existsSync(binary)) {
    throw new Error(
      `${binary} is missing. Install the package again with its optional dependencies or, if there is none for this platform, build pi-vision with cargo.`,
    );
  }
  const args = process.argv.slice(2);
  if (process.platform !== "win32") process.execve?.(binary, [binary, ...args], process.env);
  runAsChild(binary, args);
} catch (error) {
  fail(error);
}
