// PDFs, large photos and a recording, with a model that answers at once.
import assert from "node:assert/strict";
import fs from "node:fs";
import { join } from "node:path";
import { mcp } from "../tests/e2e/support/mcp.ts";
import { PROTOCOLS, startProxy, upstream, user } from "../tests/e2e/support/proxy.ts";
import { inputs, main, OCR_WEIGHTS, post, report, timed } from "./support.mts";

const input = (name) => join(inputs("documents", "documents.py"), name);

/** Reports the median time and the peak memory of the largest process. Returns the results. */
async function measure(world, name, args, runs = 5) {
  const command = ["-f", "%M", world.binary, "describe", ...args, "--force", "--json"];
  let last;
  const millis = await timed(runs, async () => (last = await world.run("/usr/bin/time", command)));
  assert.equal(last.code, 0, last.stdout);
  report(name, millis, `ms, ${Math.round(Number(last.stderr) / 1024)} MB`);
  return JSON.parse(last.stdout).results;
}

await main({
  async pdf(world) {
    assert.equal((await measure(world, "10 pages of text", [input("10.pdf")])).length, 10);
    await measure(world, "page 1 of 500", [input("500.pdf"), "--pages", "1"]);
    await measure(world, "page 400 of 500", [input("500.pdf"), "--pages", "400"]);
    await measure(world, "all 500 pages", [input("500.pdf"), "--pages", "1-"], 1);
    assert.equal(world.models.vision.length, 0);
    await measure(world, "a page as a picture", [
      input("10.pdf"),
      "--pages",
      "1",
      "--crop",
      "0,0,1530,1980",
    ]);
  },

  async doors(world) {
    world.configure({ cacheEnabled: false, maxConcurrentRequests: 8 });
    const daemon = await world.json(["start"]);
    const client = await mcp(world);
    const proxy = await startProxy(
      world,
      await upstream({ after: (it) => world.cleanups.push(it) }),
    );
    const { route, request, pdf, text } = PROTOCOLS.messages;
    for (const name of ["10.pdf", "500.pdf", "12mp.heic", "200mp.jpg", "recording.mp4"]) {
      const paths = [input(name)];
      const block = pdf(fs.readFileSync(paths[0]));
      const doors = {
        HTTP: async () =>
          (await post(world, daemon, "tools/vision_analyze", { env: world.env, event: { paths } }))
            .text,
        MCP: () => client.call("vision_analyze", { paths }),
        CLI: async () => (await world.cli(["describe", ...paths])).stdout,
        proxy: async (run) => (await proxy.pass(route, request(user(block, text(`q${run}`))))).text,
      };
      const times = [];
      for (const [door, read] of Object.entries(doors)) {
        const millis = await timed(name.endsWith("mp4") ? 1 : 3, async (run) =>
          assert.match(await read(run), /\[Image analysis\]/),
        );
        times.push(`${door} ${Math.round(millis)}`);
      }
      report(name, times.join(", "), "ms");
    }
  },

  async photos(world) {
    world.configure({ ocrModelDir: OCR_WEIGHTS });
    await measure(world, "12 MP HEIC", [process.env.HEIC ?? input("12mp.heic")]);
    await measure(world, "200 MP JPEG", [input("200mp.jpg")], 3);
    await measure(world, "a crop of it", [input("200mp.jpg"), "--crop", "900,900,2000,2000"], 1);
    await measure(world, "its OCR", [input("200mp.jpg"), "--model", "local/ocr"], 1);
  },

  async video(world) {
    const frames = await measure(world, "60 s of 1080p", [input("recording.mp4")], 3);
    const times = frames.map(({ subjects }) => subjects[0].seconds);
    report("frames at", times.join(" "), "s");
    assert.ok(
      times.some((it) => it > 41.3 && it < 42.3),
      "the toast was missed",
    );
  },
});
