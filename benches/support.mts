// What the benchmarks share. They use the end-to-end tests' scratch world, with the release binary.
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

process.env.PI_VISION_BINARY ??= join(import.meta.dirname, "../target/release/pi-vision");
export const { World, OCR_WEIGHTS, PI, SAMPLE, fixture, until } =
  await import("../tests/e2e/support/world.ts");

/** The folder of one kind of input from `maker`. Set BENCH_INPUTS to keep them between runs. */
export function inputs(kind, maker = "pictures.py") {
  const folder = join(
    (process.env.BENCH_INPUTS ??= fs.mkdtempSync(join(tmpdir(), "pv-inputs-"))),
    kind,
  );
  if (!fs.existsSync(folder))
    execFileSync("python3", [join(import.meta.dirname, maker), folder, kind]);
  return folder;
}

export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
export const report = (name, value, unit = "") =>
  console.log(`${name}: ${typeof value === "number" ? +value.toPrecision(3) : value} ${unit}`);
export const megabytes = (pid, field) =>
  Number(
    fs.readFileSync(`/proc/${pid}/status`, "utf8").match(new RegExp(`${field}:\\s+(\\d+)`))[1],
  ) / 1024;

/** The median time of `work`, in milliseconds. */
export async function timed(runs, work) {
  const times = [];
  for (let run = 0; run < runs; run++) {
    const began = performance.now();
    await work(run);
    times.push(performance.now() - began);
  }
  return median(times);
}

export async function post(world, { url, token }, route, body, signal?) {
  const response = await fetch(`${url}/v1/${route}`, {
    method: "POST",
    signal,
    headers: { authorization: `Bearer ${token}` },
    body: JSON.stringify({ cwd: world.cwd, ...body }),
  });
  return response.json();
}

/** Runs the benchmarks that the command line names, or all of them, each in a world of its own. */
export async function main(benchmarks) {
  for (const name of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(benchmarks)) {
    const cleanups = [];
    console.log(`\n# ${name}`);
    try {
      await benchmarks[name](await World.create({ after: (cleanup) => cleanups.push(cleanup) }));
    } finally {
      for (const cleanup of cleanups) await cleanup();
    }
  }
}
