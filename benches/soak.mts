// Long runs of mixed requests, with cancellations, broken replies and kills: node benches/soak.mts [NAME...]
import assert from "node:assert/strict";
import fs from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { createHash } from "node:crypto";
import { text as textOf } from "node:stream/consumers";
import { HANG } from "../tests/e2e/support/models.ts";
import { numberedPdf } from "../tests/e2e/support/pdf.ts";
import { PROTOCOLS, send, startProxy, upstream, user } from "../tests/e2e/support/proxy.ts";
import { attachment, png } from "../tests/e2e/support/png.ts";
import { fixture, main, megabytes, OCR_WEIGHTS, post, report, SAMPLE } from "./support.mts";

const [REQUESTS, CLIENTS] = [20_000, 32];
/** The rest are damaged, cancelled, hung up on or refused twice, by design about one in ten. */
const LEAST_SHARE_RIGHT = 0.85;
const KILLS_AT = [2000, 4000, 6000];
const fingerprint = (picture, question) =>
  `${createHash("sha256").update(picture).digest("hex")}/${question}/`;

/** Answers with what it was asked, except for the few times that it fails in some way. */
function beUnreliable(world) {
  world.configure({ timeout: 400, maxRetries: 1, maxConcurrentRequests: 16, cacheMaxEntries: 16 });
  world.models.usualAnswer = async ({ images, text }, response) => {
    world.models.vision.length = 0;
    const dice = Math.random() * 100;
    if (dice < 0.3) return HANG();
    if (dice < 1) return (response.destroy(), HANG());
    if (dice < 3) return { status: dice < 2 ? 429 : 500, headers: { "retry-after-ms": "1" } };
    if (dice < 4) return { status: 200, body: '{"choices": [{"mess' };
    if (dice < 10) await sleep(40);
    return fingerprint(images[0], text.match(/q\d+/)[0]);
  };
}

/** Has `clients` make `total` requests. Each resolves with the name of its outcome. */
async function runClients(outcomes, clients, total, request) {
  let sent = 0;
  const client = async (_, number) => {
    while (sent++ < total) {
      const outcome = await request(number);
      outcomes[outcome] = (outcomes[outcome] ?? 0) + 1;
    }
  };
  await Promise.all(Array.from({ length: clients }, client));
}

const outcomeOf = (text, expected) =>
  text.includes(expected)
    ? "right answer"
    : (text.match(/Error code: (\w+)/)?.[1] ?? `WRONG: ${text}`);
const pick = (count) => Math.floor(Math.random() * count);
const resources = (pid) =>
  `${megabytes(pid, "VmRSS").toFixed(1)} MB, ${fs.readdirSync(`/proc/${pid}/fd`).length} descriptors`;

function judge(outcomes, leastShareRight) {
  console.log(outcomes);
  const total = Object.values(outcomes).reduce((sum, count) => sum + count);
  assert.ok(outcomes["right answer"] >= total * leastShareRight, "too few right answers");
  assert.deepEqual(
    Object.keys(outcomes).filter((it) => /^(WRONG|INTERNAL)/.test(it)),
    [],
  );
}

await main({
  async proxy(world) {
    beUnreliable(world);
    const target = await upstream({ after: (cleanup) => world.cleanups.push(cleanup) });
    target.reply = ({ text }, response) => ((target.received.length = 0), response.end(text));
    const proxy = await startProxy(world, target);
    const outcomes = {};
    async function request() {
      const { route, request, image, text } = Object.values(PROTOCOLS)[pick(3)];
      const [picture, question, dice] = [png(pick(2000)), `q${pick(3)}`, pick(100)];
      const body = JSON.stringify(
        request(user(image(dice < 2 ? picture.subarray(0, 70) : picture), text(question))),
      );
      const signal = dice > 96 ? AbortSignal.timeout(2) : undefined;
      try {
        return outcomeOf(
          await textOf(await send(`${proxy.url}${route}`, { signal }, body)),
          fingerprint(picture, question),
        );
      } catch (error) {
        return signal?.aborted ? "client hung up" : `WRONG: ${error}`;
      }
    }
    for (let round = 1; round <= 3; round++) {
      await runClients(outcomes, CLIENTS, 3000, request);
      await sleep(2000);
      report(`after round ${round}`, resources(proxy.pid));
    }
    judge(outcomes, 0.9);
  },

  /** OCR and documents, which no model's failure can touch. One in fifty is damaged. */
  async local(world) {
    world.configure({
      model: "local/ocr",
      baseUrl: undefined,
      ocrModelDir: OCR_WEIGHTS,
      cacheEnabled: false,
    });
    world.write("long.pdf", numberedPdf(300));
    world.write("cut.pdf", numberedPdf(300).subarray(0, 9000));
    const kinds = [
      () => [{ paths: [SAMPLE], crop: `0,0,${900 + pick(40)},${300 + pick(40)}` }, "E0382"],
      (page = 1 + pick(300)) => [{ paths: ["long.pdf"], pages: page }, `Sheet${page}.`],
      (page = 1 + pick(300)) => [
        { paths: ["long.pdf"], pages: page, crop: "0,0,600,400" },
        `Sheet${page}.`,
      ],
      () => [{ paths: [fixture("formats/turned.heic")] }, "Size: 65x49"],
      () => [{ paths: [fixture("formats/error.gif")] }, "Time: 0.75 s"],
    ];
    const daemon = await world.json(["start"]);
    const outcomes = {};
    async function request(client) {
      const [event, expected] = pick(50)
        ? kinds[pick(kinds.length)]()
        : [{ paths: ["cut.pdf"] }, "Sheet"];
      const body = { session: { id: `client ${client}` }, event };
      const asking = post(
        world,
        daemon,
        "tools/vision_analyze",
        body,
        pick(30) ? undefined : AbortSignal.timeout(20),
      );
      return asking.then(
        ({ text }) => outcomeOf(text, expected),
        (error) => (error.name === "TimeoutError" ? "client hung up" : `WRONG: ${error}`),
      );
    }
    for (let round = 1; round <= 3; round++) {
      await runClients(outcomes, 8, 500, request);
      await sleep(6000);
      report(`after round ${round}`, resources(daemon.pid));
    }
    assert.equal(
      fs
        .readdirSync(`/proc/${daemon.pid}/task`)
        .map((it) => fs.readFileSync(`/proc/${daemon.pid}/task/${it}/children`))
        .join(""),
      "",
      "a decoder was left behind",
    );
    judge(outcomes, 0.92);
  },

  async daemon(world) {
    beUnreliable(world);
    let daemon = world.json(["start"]);
    let sent = 0;
    const outcomes = {};

    async function request(client) {
      const [seed, question, dice] = [
        Math.floor(Math.random() * 300),
        `q${Math.floor(Math.random() * 3)}`,
        Math.random() * 100,
      ];
      const picture = dice < 2 ? png(seed).subarray(0, 70) : png(seed);
      const [address, session] = [await daemon, { id: `client ${client}` }];
      const call = (route, event, signal?) =>
        post(world, address, route, { session, event }, signal);
      const event = { turn: "t", message: { text: question, images: [attachment(picture)] } };
      try {
        if (dice > 70) await call("hooks/input", event);
        const asking =
          dice > 20
            ? call("hooks/message_end", event, dice > 96 ? AbortSignal.timeout(2) : undefined)
            : call("tools/vision_analyze", {
                paths: [world.write(`${client}.png`, picture)],
                question,
              });
        const [reply] = await Promise.all([asking, dice > 66 && dice < 70 && call("hooks/cancel")]);
        return outcomeOf(reply.block?.text ?? reply.text, fingerprint(picture, question));
      } catch (error) {
        return error.name === "TimeoutError"
          ? "client hung up"
          : address === (await daemon)
            ? `WRONG: ${error.cause ?? error}`
            : "daemon was killed";
      }
    }

    async function runUntil(total) {
      await runClients(outcomes, CLIENTS, total - sent, (client) => {
        if (KILLS_AT.includes(++sent))
          daemon = world.killDaemon().then(() => world.json(["start"]));
        return request(client);
      });
      // Long enough for the client's idle connections to close.
      await sleep(6000);
      const { pid } = await daemon;
      const { tasks, callsInFlight } = await world.json(["status"]);
      report(
        `after ${total}`,
        `${resources(pid)}, ${tasks} tasks, ${callsInFlight} calls in flight`,
      );
    }

    for (const total of [8000, 14_000, REQUESTS]) await runUntil(total);
    judge(outcomes, LEAST_SHARE_RIGHT);
  },
});
