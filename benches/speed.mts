// Times the daemon, the shim, the CLI and MCP against a model that answers at once: node benches/speed.mts [NAME...]
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { Models } from "../tests/e2e/support/models.ts";
import { attachment, png } from "../tests/e2e/support/png.ts";

import {
  inputs,
  main,
  median,
  megabytes,
  OCR_WEIGHTS,
  PI,
  post,
  report,
  timed,
} from "./support.mts";

const single = (name) => join(inputs("singles"), name);
const SIZES = ["terminal.png", "retina.png", "phone.jpg", "page.png"];

/** A child that speaks lines of JSON, without the tests' polling. */
function converse(world, program, args) {
  const child = spawn(program, args, {
    cwd: world.cwd,
    env: world.env,
    stdio: ["pipe", "pipe", "ignore"],
  });
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  const send = async (message, marker) => {
    child.stdin.write(`${JSON.stringify(message)}\n`);
    while (marker && !(await lines.next()).value.includes(marker));
  };
  return { send, close: () => (child.stdin.end(), once(child, "exit")) };
}

/** Delays each direction by half a round trip, and the first bytes by TCP's own handshake too. */
async function slowRelay(port, roundTripMs) {
  const relay = net.createServer({ noDelay: true }, (client) => {
    const server = net.connect({ port, host: "127.0.0.1", noDelay: true });
    const opened = sleep(roundTripMs);
    for (const [from, to] of [
      [client, server],
      [server, client],
    ]) {
      from.on("data", (chunk) =>
        opened.then(() => setTimeout(() => to.write(chunk), roundTripMs / 2)),
      );
      from.on("error", () => {}).on("close", () => to.destroy());
    }
  });
  await once(relay.listen(0, "127.0.0.1"), "listening");
  return relay;
}

await main({
  async daemon(world) {
    const starts = [];
    for (let run = 0; run < 15; run++) {
      await world.cli(["stop"]);
      starts.push(await timed(1, () => world.cli(["start"])));
    }
    report("start, until it answers", median(starts), "ms");
    const daemon = world.daemon();
    report("idle", megabytes(daemon.pid, "VmRSS"), "MB");
    const hook = (message) => post(world, daemon, "hooks/message_end", { event: { message } });
    const cached = { text: "Why?", images: [attachment(fs.readFileSync(single("terminal.png")))] };
    report(
      "cache hit on 1280x720, with the client's time",
      await timed(500, () => hook(cached)),
      "ms",
    );
    for (const size of [1, 10]) {
      const log = (line) =>
        Array.from({ length: (size * 1e6) / 64 }, (_, index) => line(index).padEnd(63)).join("\n");
      const [plain, named] = [
        log((index) => `12:00:01 INFO worker.pool took ${index}.5 ms`),
        log((index) => `12:00:01 GET 200 sent the file static/${index}.png`),
      ];
      report(`${size} MB log`, await timed(3, () => hook({ text: plain })), "ms");
      report(
        `${size} MB log, an image name on every line`,
        await timed(3, () => hook({ text: named })),
        "ms",
      );
    }
    const huge = Array.from({ length: 8 }, (_, index) => single(`40mp-${index}.png`)).join(" ");
    report("eight 40 MP pictures", await timed(1, () => hook({ text: huge })), "ms");
    report("peak", megabytes(daemon.pid, "VmHWM"), "MB");
    await post(world, daemon, "hooks/shutdown", {});
    await sleep(2000);
    report(
      "two seconds after the burst",
      `${megabytes(daemon.pid, "VmRSS").toFixed(0)} MB, of which heap ${megabytes(daemon.pid, "RssAnon").toFixed(0)}`,
      "MB",
    );
  },

  async doors(world) {
    const daemon = await world.json(["start"]);
    const mcp = converse(world, world.binary, ["mcp"]);
    await mcp.send(
      {
        jsonrpc: "2.0",
        id: 0,
        method: "initialize",
        params: {
          protocolVersion: "2025-06-18",
          capabilities: {},
          clientInfo: { name: "b", version: "1" },
        },
      },
      "result",
    );
    await mcp.send({ jsonrpc: "2.0", method: "notifications/initialized" });
    const doors = {
      HTTP: (event) => post(world, daemon, "tools/vision_analyze", { event }),
      MCP: (args) =>
        mcp.send(
          {
            jsonrpc: "2.0",
            id: 1,
            method: "tools/call",
            params: { name: "vision_analyze", arguments: args },
          },
          "result",
        ),
      CLI: ({ paths, question, crop, compare }) =>
        world.cli([
          "describe",
          ...paths,
          "-q",
          question,
          ...(crop ? ["--crop", crop] : []),
          ...(compare ? ["--compare"] : []),
        ]),
    };
    const jobs = Object.fromEntries(SIZES.map((name) => [name, { paths: [single(name)] }]));
    jobs["crop of retina.png"] = { paths: [single("retina.png")], crop: "100,100,900,500" };
    jobs["compare two Retina"] = {
      paths: [single("retina.png"), single("desktop.png")],
      compare: true,
    };
    for (const [name, job] of Object.entries(jobs)) {
      const times = [];
      for (const [door, call] of Object.entries(doors))
        times.push(
          `${door} ${(await timed(7, (run) => call({ ...job, question: `${door} ${run}` }))).toFixed(0)}`,
        );
      report(name, times.join(", "), "ms");
    }
    await mcp.close();
  },

  /** What opening the connection during preparation saves, over TLS with a real round-trip time. */
  async measure(world) {
    world.configure({ model: "local/ocr", ocrModelDir: OCR_WEIGHTS });
    await world.cli(["start"]);
    const path = process.env.SCREENSHOT ?? single("retina.png");
    const cli = () => world.cli(["measure", path]);
    report("the CLI, with OCR", await timed(1, cli), "ms");
    report("the CLI, with the text in the library", await timed(15, cli), "ms");
    const find = (run) =>
      post(world, world.daemon(), "tools/vision_measure", {
        event: { path, find: `label ${run}` },
      });
    report("a first find in the daemon", await timed(1, find), "ms");
    report("a later one", await timed(50, find), "ms");
  },

  async connection(world) {
    const ROUND_TRIP_MS = 80;
    const secure = await Models.start(
      { after: (end) => world.cleanups.push(end) },
      world.certify(),
    );
    const relay = await slowRelay(secure.server.address().port, ROUND_TRIP_MS);
    world.cleanups.push(() => relay.close());
    world.configure({ baseUrl: `https://127.0.0.1:${relay.address().port}/v1` });
    for (const name of SIZES) {
      const times = { cold: [], warm: [] };
      for (let run = 0; run < 7; run++) {
        const daemon = await world.json(["start"]);
        for (const [question, spent] of Object.entries(times)) {
          const body = {
            env: { SSL_CERT_FILE: "ca.pem" },
            event: { paths: [single(name)], question },
          };
          spent.push(await timed(1, () => post(world, daemon, "tools/vision_analyze", body)));
        }
        await world.cli(["stop"]);
      }
      const added = median(times.cold) - median(times.warm);
      report(
        `${name}: of ${2 * ROUND_TRIP_MS} ms for TCP and TLS, a first call waits`,
        added,
        "ms",
      );
    }
  },

  async paste(world) {
    const picture = process.env.SCREENSHOT ?? single("retina.png");
    for (const [name, config] of Object.entries({
      "local OCR": {
        model: "local/ocr",
        baseUrl: undefined,
        apiKey: undefined,
        ocrModelDir: OCR_WEIGHTS,
      },
      "a vision model": {},
    })) {
      world.configure(config);
      for (const typingMs of [0, 5000]) {
        const waits = [];
        for (let run = 0; run < 3; run++) {
          await world.cli(["stop"]);
          const terminal = await world.tui("1.11");
          terminal.type(`${picture} `);
          for (let typed = 0; typed < typingMs; typed += 100) await sleep(100, terminal.type("a"));
          await sleep(50);
          const asked = Promise.withResolvers();
          world.models.usualReply = () => (asked.resolve(), "Done.");
          waits.push(await timed(1, () => (terminal.type("\r"), asked.promise)));
        }
        report(`${name}, from Enter after ${typingMs} ms of typing`, median(waits), "ms");
      }
    }
  },

  async shim(world) {
    await world.install();
    world.configure({ maxImagesPerTurn: 200, maxConcurrentRequests: 8 });
    const shim = ["-e", join(world.agent, "extensions/vision-handoff/index.ts")];
    const start = async (args) => {
      const pi = converse(world, process.execPath, [
        PI["1.11"],
        "--mode",
        "rpc",
        "--no-extensions",
        "--provider",
        "mock",
        "--model",
        "text",
        ...args,
      ]);
      await pi.send({ type: "get_state" }, '"get_state"');
      return pi;
    };
    const variants = {
      alone: [],
      "with an empty extension": ["-e", world.write("empty.ts", "export default () => {};")],
      "with the shim": shim,
    };
    const times = Object.values(variants).map(() => []);
    for (let run = 0; run < 11; run++) {
      for (const [index, args] of Object.values(variants).entries()) {
        let pi;
        times[index].push(await timed(1, async () => (pi = await start(args))));
        await pi.close();
        await world.cli(["stop"]);
      }
    }
    Object.keys(variants).forEach((name, index) =>
      report(`Pi's start, ${name}`, median(times[index]), "ms"),
    );

    const filler = await world.pi("0.83");
    await filler.ask("Hello");
    const turns = async (name) => {
      const copy = (index) => [
        "--session",
        world.write(`copy${index}.jsonl`, fs.readFileSync(filler.sessionFile)),
      ];
      const pis = [await start(copy(0)), await start([...copy(1), ...shim])];
      const spent = [[], []];
      for (let run = 0; run < 120; run++)
        spent[run % 2].push(
          await timed(1, () =>
            pis[run % 2].send({ type: "prompt", message: "Hello" }, '"agent_settled"'),
          ),
        );
      report(
        `${name}, alone and with the shim`,
        spent.map((it) => median(it).toFixed(1)).join(", "),
        "ms",
      );
      await Promise.all(pis.map((pi) => pi.close()));
    };
    await turns("a text-only turn");
    const screenshot = fs.readFileSync(single("terminal.png"));
    for (let turn = 0; turn < 25; turn++)
      await filler.ask(
        "Look",
        Array.from({ length: 8 }, (_, index) => Buffer.concat([screenshot, png(turn * 8 + index)])),
      );
    await turns("the same with 200 screenshots in the history");
  },
});
