// The library at scale, and its recognition of copies: node benches/library.mts [NAME...]
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { setTimeout as sleep } from "node:timers/promises";
import { inputs, main, megabytes, report, timed } from "./support.mts";

/** Runs a command, and reports its time and peak memory. */
async function measure(world, name, args) {
  const child = spawn(world.binary, args, { cwd: world.cwd, env: world.env, stdio: "ignore" });
  let peak = 0;
  const watch = setInterval(() => {
    try {
      peak = megabytes(child.pid, "VmHWM");
    } catch {
      // It has just exited.
    }
  }, 10);
  const seconds = (await timed(1, () => once(child, "exit"))) / 1000;
  clearInterval(watch);
  report(name, `${seconds.toFixed(2)} s, ${peak.toFixed(0)} MB, exit ${child.exitCode}`);
}

/** No changed twin may match. Of the true copies, only those of the same size can be proved. */
async function readCopies(world, folder) {
  world.configure({ maxConcurrentRequests: 8 });
  await world.cli(["read", join(folder, "original")]);
  for (const kind of fs.readdirSync(folder).filter((name) => name !== "original")) {
    const { total, cached } = await world.json(["read", join(folder, kind)]);
    report(kind, `${cached} of ${total} taken for their original`);
  }
}

await main({
  async read(world) {
    world.configure({ maxConcurrentRequests: 200 });
    let calls = 0;
    // The tests' mock keeps every request, which here would take a core from what is measured.
    world.models.handle = async (request, response) => {
      await once(request.resume(), "end");
      await sleep(1000);
      response.end(
        JSON.stringify({ choices: [{ message: { content: `Screenshot ${++calls}` } }] }),
      );
    };
    const folder = inputs("screenshots");
    await measure(world, "2,000 screenshots, 200 at once, 1 s each (ideal 10 s)", ["read", folder]);
    await measure(world, "second pass", ["read", folder]);
    report("calls in all", String(calls));
  },

  async search(world) {
    await world.cli(["query"]);
    const database = new DatabaseSync(world.state("library.db"));
    const result = database.prepare(
      "INSERT INTO results VALUES (?1, ?2, 'v', ?3, '', 'm', ?4, '[]', '[]', NULL, ?2, NULL, NULL, ?5, 0, '[]')",
    );
    const [path, index] = [
      "INSERT INTO paths VALUES (?, ?, ?)",
      "INSERT INTO search (rowid, gist, body) VALUES (?, ?, ?)",
    ].map((sql) => database.prepare(sql));
    world.write("pictures/42/a.txt", "");
    database.exec("BEGIN");
    for (let id = 1; id <= 100_000; id++) {
      // Word n has a frequency of about 1/n, as in real text.
      const words = Array.from({ length: 120 }, () => `w${Math.floor(20_000 ** Math.random())}`);
      const [hash, summary, text] = [
        String(id).padStart(64, "0"),
        words.slice(0, 10).join(" "),
        `screenshot ${words.join(" ")} E${id % 999} ${id % 9 ? "" : "发票"}`,
      ];
      result.run(id, hash, `${id}.png`, summary, text);
      path.run(`${world.cwd}/pictures/${id % 100}/${id}.png`, `${id}.png`, hash);
      index.run(id, summary, text);
    }
    database.exec("COMMIT");
    database.close();
    report("process start alone", await timed(15, () => world.cli(["status"])), "ms");
    for (const query of [
      "E382",
      "发票",
      "w50 w900",
      "screenshot",
      "--recent 20",
      "--filename 4217",
      "--path pictures/42",
      "--path tures/42/",
      "--images",
    ]) {
      report(
        `query ${query}`,
        await timed(15, () => world.cli(["query", ...query.split(" ")])),
        "ms",
      );
    }
    for (const limit of ["10000", "100000"])
      await measure(world, `export ${limit}`, ["export", "--limit", limit, "-o", `${limit}.csv`]);
  },

  copies: (world) => readCopies(world, inputs("pairs")),
  commas: (world) => readCopies(world, inputs("commas")),
});
