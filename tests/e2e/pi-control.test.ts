// The gate, the cache, cancellation and /vision, in real Pi.
import assert from "node:assert/strict";
import { once } from "node:events";
import fs from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { test } from "node:test";
import { HANG, Models } from "./support/models.ts";
import { png } from "./support/png.ts";
import { fixture, PI, until, World } from "./support/world.ts";

const HELPERS = ["-e", fixture("helpers.ts")];

for (const version of Object.keys(PI)) {
  test(`${version}: blockImages holds against a broken file and an untrusted project`, async (t) => {
    const world = await World.create(t);
    const settings = world.write(join(world.agent, "settings.json"), {
      images: { blockImages: "yes" },
    });
    world.write(".pi/settings.json", { images: { blockImages: false } });
    world.write("a.png", png(1));
    const pi = await world.pi(version);
    assert.ok(!(await pi.ask("See a.png", [png(2)])).tools.includes("vision_analyze"));
    assert.match(await pi.command("/vision status"), /blocked by images\.blockImages/);
    world.write(settings, "{ broken");
    const second = await world.pi(version);
    await second.ask("See a.png");
    assert.match(second.notices.join(), /settings\.json is not valid JSON/);
    assert.equal(world.models.vision.length, 0);
    assert.match(await second.command("/vision test a.png"), /OBSERVED-1/);

    world.write(settings, { images: { blockImages: true } });
    assert.match(
      (await (await world.pi(version, { args: ["-a"] })).ask("See a.png")).text,
      /OBSERVED-2/,
    );
  });

  test(`${version}: forceForModels corrects a model that claims to see`, async (t) => {
    const world = await World.create(t, { forceForModels: ["mock/multi*"] });
    const seen = await (await world.pi(version, { model: "multimodal" })).ask("What?", [png(1)]);
    assert.deepEqual(
      [seen.images.length, seen.text.includes("OBSERVED-1"), seen.tools.includes("vision_analyze")],
      [0, true, true],
    );
  });

  test(`${version}: path settings are obeyed, links are resolved, and a paste still works`, async (t) => {
    const world = await World.create(t, { allowPathsOutsideCwd: false });
    fs.symlinkSync(world.write("../outside.png", png(1)), join(world.cwd, "link.png"));
    const pasted = world.write(
      join(world.tmp, "pi-clipboard-0a1b2c3d-1111-4222-8333-444455556666.png"),
      png(2),
    );
    const pi = await world.pi(version);
    assert.match((await pi.ask(`link.png ${pasted}`)).text, /PATH_NOT_ALLOWED[^]*OBSERVED-1/);
    world.configure({ autoDetectLocalPaths: false });
    assert.doesNotMatch((await pi.ask("link.png")).texts.at(-1), /pi-vision-handoff/);
    assert.equal(world.models.vision.length, 1);
  });

  test(`${version}: /vision writes the config with care, and overrules variables`, async (t) => {
    const world = await World.create(t, { apiKey: "$MY_KEY", mine: { kept: true } });
    const pi = await world.pi(version, {
      env: { VISION_ENABLED: "true", VISION_MODEL: "old", MY_KEY: "expanded-secret\n" },
    });
    assert.match(pi.notices.join(), /Unknown key "mine"/);
    assert.match(await pi.command("/vision off"), /is off/);
    await world.killDaemon();
    assert.ok(!(await pi.ask("What?", [png(1)])).tools.includes("vision_analyze"));
    assert.equal(world.models.vision.length, 0);

    await pi.command("/vision on");
    await pi.command("/vision model openai-compatible/google/new");
    assert.match(await pi.command("/vision model nobody/nothing"), /CONFIG/);
    assert.ok((await pi.ask("And?")).tools.includes("vision_analyze"));
    assert.deepEqual(
      world.models.vision.map(({ body, headers }) => [body.model, headers.authorization]),
      [["google/new", "Bearer expanded-secret"]],
    );
    const { mine, apiKey, enabled } = JSON.parse(fs.readFileSync(world.configFile, "utf8"));
    assert.deepEqual(
      [mine, apiKey, enabled, fs.statSync(world.configFile).mode & 0o777],
      [{ kept: true }, "$MY_KEY", true, 0o600],
    );
    assert.match(
      await pi.command("/vision"),
      /key set[^]*Calls: 1, cache hits: 0[^]*Tokens: 100 in, 20 out[^]*Last error: none/,
    );
    assert.deepEqual(world.filesHolding("expanded-secret"), []);

    world.write(world.configFile, '{"timeout": "soon"}');
    assert.match(
      (await pi.ask("Now?", [png(2)])).texts.at(-1),
      /CONFIG\n"timeout" in .*vision-handoff\.json is not valid\. Set it to a whole number/,
    );
  });

  test(`${version}: the cache keeps successes, on their own branch, until it is cleared`, async (t) => {
    const world = await World.create(t, { maxRetries: 0 });
    const { vision, visionScript } = world.models;
    let pi = await world.pi(version, { args: HELPERS });
    const callsFor = async (question, seed = 1) => {
      const before = vision.length;
      await pi.ask(question, [png(seed)]);
      return vision.length - before;
    };
    const restart = async () => {
      await pi.close();
      await world.killDaemon();
      pi = await world.pi(version, { args: [...HELPERS, "--session", pi.sessionFile] });
    };
    visionScript.push({ status: 500 });
    assert.deepEqual(
      [
        await callsFor("Q"),
        await callsFor("Q"),
        await callsFor("Q"),
        await callsFor("Other"),
        await callsFor("Q", 2),
      ],
      [1, 1, 0, 1, 1],
    );
    await restart();
    assert.equal(await callsFor("Q"), 0);
    assert.match(await pi.command("/vision clear-cache"), /Forgot 3/);
    await restart();
    assert.deepEqual([await callsFor("Q"), await callsFor("Q")], [1, 0]);
    await pi.command("/rewind");
    assert.equal(await callsFor("Q"), 1);
    assert.ok(!fs.existsSync(world.state("library.db")));
  });

  test(`${version}: whatever cancels closes the running call and never sends the queued one`, async (t) => {
    const world = await World.create(t, { maxConcurrentRequests: 1 });
    const { vision } = world.models;
    world.models.usualAnswer = HANG;
    const pi = await world.pi(version);
    const ways = [
      () => pi.command("/vision clear-cache"),
      () => pi.command("/vision model openai-compatible/other"),
      () =>
        pi
          .send({ type: "set_model", provider: "mock", modelId: "multimodal" })
          .then(() => pi.send({ type: "set_model", provider: "mock", modelId: "text" })),
      () => pi.command("/vision off").then(() => pi.command("/vision on")),
      () => pi.send({ type: "abort" }),
    ];
    for (const [index, cancel] of ways.entries()) {
      const run = pi.ask(`My words ${index}`, [png(1), png(2)]);
      await until(
        () =>
          vision.length > index &&
          pi.events.findLast((event) => event.method === "setStatus")?.statusText,
      );
      await cancel();
      await run;
      await until(() => vision[index].closed);
    }
    assert.equal(vision.length, 5);
    // Only what Esc cancelled is read with the next prompt.
    world.models.visionScript.push("One", "Two");
    const seen = await pi.ask("Still there?");
    assert.deepEqual(
      [vision.length, seen.text.match(/My words \d/g).length, seen.text.match(/ABORTED/g).length],
      [7, 5, 8],
    );

    pi.ask("Last", [png(3)]).catch(() => {});
    await until(() => vision.length === 8);
    await pi.close();
    await until(() => vision[7].closed);
  });

  test(`${version}: two Pis share a call only with the same key, and one may leave it`, async (t) => {
    const world = await World.create(t, { apiKey: "$KEY", maxConcurrentRequests: 8 });
    const held = Promise.withResolvers();
    world.models.usualAnswer = ({ headers }) =>
      held.promise.then(() => `FOR-${headers.authorization.at(-1)}`);
    const folder = (name, seed) => join(world.write(`${name}/a.png`, png(seed)), "..");
    const [first, second, other] = await Promise.all(
      [
        ["1", "x", 1],
        ["1", "y", 1],
        ["2", "z", 2],
      ].map(([KEY, name, seed]) => world.pi(version, { env: { KEY }, cwd: folder(name, seed) })),
    );
    const runs = [first, second, other].map((pi) => pi.ask("See a.png"));
    await until(
      () =>
        [first, second, other].every((pi) => pi.events.some((event) => event.statusText)) &&
        world.models.vision.length === 2,
    );
    await first.send({ type: "abort" });
    held.resolve();
    await Promise.all(runs);
    assert.deepEqual(world.models.main.flatMap(({ text }) => text.match(/FOR-\d/) ?? []).sort(), [
      "FOR-1",
      "FOR-2",
    ]);
    assert.ok(
      world.models.vision
        .find(({ headers }) => headers.authorization === "Bearer 2")
        .images[0].equals(png(2)),
    );
    assert.equal(world.models.vision.length, 2);
  });

  test(`${version}: a killed daemon is replaced, and whoever took its port learns nothing`, async (t) => {
    const world = await World.create(t);
    const proxy = await Models.start(t);
    const [via, { port }] = [new URL(proxy.url).origin, new URL(world.models.url)];
    const pi = await world.pi(version, {
      env: {
        VISION_API_KEY: "in-env",
        HTTP_PROXY: via,
        ALL_PROXY: via,
        NODE_USE_ENV_PROXY: "1",
        NO_PROXY: `127.0.0.1:${port}`,
      },
    });
    await pi.ask("One", [png(1)]);
    const { url } = world.daemon();
    await world.killDaemon();
    const overheard = [];
    const squatter = createServer(
      (request, response) => (
        overheard.push([request.method, request.headers.authorization]),
        response.end('{"ok":true}')
      ),
    );
    // The dead daemon's sockets, or another test's, can hold the port for a moment.
    await until(() =>
      once(squatter.listen(Number(new URL(url).port), "127.0.0.1"), "listening").catch(() => false),
    );
    t.after(() => squatter.close());
    assert.match((await pi.ask("Two", [png(2)])).texts.at(-1), /OBSERVED-2/);
    assert.deepEqual([overheard, proxy.vision], [[["GET", undefined]], []]);

    world.models.visionScript.push(() => world.killDaemon().then(HANG));
    assert.match((await pi.ask("Three", [png(3)])).texts.at(-1), /OBSERVED-4/);
  });

  test(`${version}: an upgrade needs no step, and a missing binary is reported`, async (t) => {
    const world = await World.create(t);
    fs.copyFileSync(world.binary, (world.binary = join(world.root, "pi-vision")));
    await world.install();
    const old = await world.json(["start"]);
    const hooks = join(world.agent, "extensions/vision-handoff/hooks.ts");
    world.write(hooks, "// pi-vision install\nthrow new Error('the old shim')");
    fs.utimesSync(world.binary, new Date(), new Date(Date.now() + 5000));
    const pi = await world.pi(version);
    assert.match((await pi.ask("One", [png(1)])).text, /OBSERVED-1/);
    assert.notEqual(world.daemon().pid, old.pid);

    await world.killDaemon();
    fs.rmSync(world.binary);
    for (const each of [pi, await world.pi(version)]) {
      assert.match(
        (await each.ask("My words", [png(2)])).texts.at(-1),
        /My words[^]*was not read.*pi-vision is missing/,
      );
      assert.match(each.notices.at(-1), /No image was read.*missing/);
    }
  });

  test(`${version}: a picked Pi model works on Pi's login in each protocol, and its cost is counted`, async (t) => {
    const world = await World.create(t);
    const pi = await world.pi(version);
    const picker = pi.next((event) => event.method === "select");
    const picking = pi.command("/vision model");
    const { id, options } = await picker;
    assert.deepEqual(options.toSorted(), [
      "claude/eye-c",
      "gem/eye-g",
      "local/ocr",
      "mock/eye",
      "mock/multimodal",
      "openai-compatible/vision",
    ]);
    pi.write({ type: "extension_ui_response", id, value: "mock/eye" });
    await picking;
    assert.match((await pi.ask("One", [png(1)])).text, /Model: mock\/eye\n\nOBSERVED-1/);
    await pi.command("/vision model claude/eye-c");
    assert.match((await pi.ask("Two", [png(2)])).text, /Model: claude\/eye-c\n\nOBSERVED-2/);
    assert.match(await pi.command("/vision model gem/eye-g"), /called through Pi/);
    assert.match((await pi.ask("Three", [png(3)])).text, /Model: gem\/eye-g\n\nOBSERVED-3/);
    await pi.ask("Three", [png(3)]);

    const keys = world.models.vision.map(
      ({ headers }) => headers.authorization ?? headers["x-api-key"] ?? headers["x-goog-api-key"],
    );
    assert.deepEqual(keys, [
      "Bearer pi-key-for-openai-completions",
      "pi-key-for-anthropic-messages",
      "pi-key-for-google-generative-ai",
    ]);
    assert.deepEqual(world.filesHolding("pi-key-for"), [join(world.agent, "models.json")]);
    assert.match(
      await pi.command("/vision status"),
      /Calls: 3, cache hits: 1[^]*300 in, 60 out, \$0\.0012/,
    );
    if (version === "1.11")
      assert.equal((await pi.send({ type: "get_session_stats" })).cost.toFixed(4), "0.0012");

    world.models.visionScript.push({
      status: 401,
      body: { error: { code: 401, message: "bad pi-key-for-google-generative-ai" } },
    });
    assert.match((await pi.ask("Four", [png(4)])).texts.at(-1), /AUTH\n.*bad \*\*\*/);
    assert.match(
      await pi.command("/vision test"),
      /ok +daemon[^]*FAIL +gem\/eye-g: MODEL_NO_IMAGE/,
    );
    assert.match(
      (await world.describe([world.write("a.png", png(1))])).error.message,
      /only inside Pi/,
    );
  });

  test(`${version}: /vision model keeps the user's endpoint, and offers it again`, async (t) => {
    const world = await World.create(t);
    fs.rmSync(world.configFile);
    const env = { VISION_BASE_URL: world.models.url, VISION_MODEL: "google/gemma-3" };
    const pi = await world.pi(version, { env });
    const modelFor = async (each, seed) =>
      (await each.ask("What?", [png(seed)])).texts.at(-1).match(/Model: (.*)/)[1];
    await pi.command("/vision model mock/eye");
    assert.equal(await modelFor(pi, 1), "mock/eye");
    assert.equal(
      await modelFor(await world.pi(version, { env }), 2),
      "openai-compatible/google/gemma-3",
    );

    const picker = pi.next((event) => event.method === "select");
    const picking = pi.command("/vision model");
    const { id, options } = await picker;
    pi.write({ type: "extension_ui_response", id, value: options[0] });
    await picking;
    assert.equal(await modelFor(pi, 3), "openai-compatible/google/gemma-3");
  });

  test(`${version}: a folder outside the project is read only if the user confirms`, async (t) => {
    const world = await World.create(t);
    world.write("../home/Pictures/a.png", png(1));
    const pi = await world.pi(version);
    for (const confirmed of [false, true]) {
      world.models.mainScript.push(["vision_read", { paths: ["~/Pictures"] }]);
      const dialog = pi.next((event) => event.method === "confirm");
      const run = pi.ask("Tidy up");
      pi.write({ type: "extension_ui_response", id: (await dialog).id, confirmed });
      assert.match((await run).texts.at(-1), confirmed ? /1 image: 1 read/ : /PATH_NOT_ALLOWED/);
      assert.equal(world.models.vision.length, Number(confirmed));
    }
  });

  test(`${version}: a daemon that is suspended mid-call costs the picture, not the turn`, async (t) => {
    const world = await World.create(t);
    const pi = await world.pi(version);
    world.models.visionScript.push(() => (process.kill(world.daemon().pid, "SIGSTOP"), HANG()));
    try {
      const seen = await pi.ask("My words", [png(1)]);
      assert.match(seen.text, /My words[^]*was not read.*(stopped answering|does not answer)/);
    } finally {
      process.kill(world.daemon().pid, "SIGCONT");
    }
  });

  test(`${version}: the library tools work, in memory under --no-session, within 2.5 kB`, async (t) => {
    const world = await World.create(t);
    world.write("pictures/a.png", png(1));
    const pi = await world.pi(version, { args: ["--no-session"] });
    world.models.mainScript.push(
      ["vision_read", { paths: ["pictures"] }],
      ["vision_query", { recent: 5 }],
    );
    const seen = await pi.ask("Sort my pictures");
    assert.match(seen.text, /1 image: 1 read[^]*res_1 \| a\.png .* OBSERVED-1/);
    assert.deepEqual(world.filesHolding("OBSERVED"), []);
    const ours = seen.body.tools.filter((tool) => tool.function.name.startsWith("vision_"));
    assert.deepEqual(
      [ours.length, JSON.stringify(ours).length <= 2500, seen.texts[0].includes("vision_")],
      [5, true, false],
    );
  });
}
