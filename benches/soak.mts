// 20,000 mixed requests from 32 clients, with cancellations, broken replies and daemon kills: node benches/soak.mts
import assert from "node:assert/strict";
import fs from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { createHash } from "node:crypto";
import { HANG } from "../tests/e2e/support/models.ts";
import { attachment, png } from "../tests/e2e/support/png.ts";
import { main, megabytes, post, report } from "./support.mts";

const [REQUESTS, CLIENTS] = [20_000, 32];
/** The rest are damaged, cancelled, hung up on or refused twice, by design about one in ten. */
const LEAST_SHARE_RIGHT = 0.85;
const KILLS_AT = [2000, 4000, 6000];
const fingerprint = (picture, question) =>
  `${createHash("sha256").update(picture).digest("hex")}/${question}/`;

await main({
  async soak(world) {
    world.configure({
      timeout: 400,
      maxRetries: 1,
      maxConcurrentRequests: 16,
      cacheMaxEntries: 16,
    });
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
        const text = reply.block?.text ?? reply.text;
        if (text.includes(fingerprint(picture, question))) return "right answer";
        return text.match(/Error code: (\w+)\n\S/)?.[1] ?? `WRONG: ${text}`;
      } catch (error) {
        return error.name === "TimeoutError"
          ? "client hung up"
          : address === (await daemon)
            ? `WRONG: ${error.cause ?? error}`
            : "daemon was killed";
      }
    }

    async function runUntil(total) {
      const client = async (_, number) => {
        while (sent < total) {
          if (KILLS_AT.includes(++sent))
            daemon = world.killDaemon().then(() => world.json(["start"]));
          const outcome = await request(number);
          outcomes[outcome] = (outcomes[outcome] ?? 0) + 1;
        }
      };
      await Promise.all(Array.from({ length: CLIENTS }, client));
      // Long enough for the client's idle connections to close.
      await sleep(6000);
      const { pid } = await daemon;
      const { tasks, callsInFlight } = await world.json(["status"]);
      report(
        `after ${total}`,
        `${megabytes(pid, "VmRSS").toFixed(1)} MB, ${tasks} tasks, ${fs.readdirSync(`/proc/${pid}/fd`).length} descriptors, ${callsInFlight} calls in flight`,
      );
    }

    for (const total of [8000, 14_000, REQUESTS]) await runUntil(total);
    console.log(outcomes);
    assert.ok(outcomes["right answer"] >= REQUESTS * LEAST_SHARE_RIGHT, "too few right answers");
    assert.equal(outcomes.INTERNAL, undefined);
    assert.deepEqual(
      Object.keys(outcomes).filter((outcome) => outcome.startsWith("WRONG")),
      [],
    );
  },
});
