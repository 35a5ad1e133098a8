// The library, through the official MCP client and the command line.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { test } from "node:test";
import { mcp } from "./support/mcp.ts";
import { completion, HANG } from "./support/models.ts";
import { png, sizeOf } from "./support/png.ts";
import { fixture, until, World } from "./support/world.ts";

/** Writes one picture for each answer, and has the model give that answer for it. */
function pictures(world, answers) {
  const entries = Object.entries(answers);
  entries.forEach(([name], seed) => world.write(name, png(seed)));
  world.models.usualAnswer = ({ images }) =>
    entries.find((_entry, seed) => png(seed).equals(images[0]))?.[1] ?? "Something else";
}

test("sorting a folder: read, query, export", async (t) => {
  const world = await World.create(t);
  pictures(world, {
    "in/a.png": "Total 42\nSummary: An invoice\nTags: bill",
    "in/sub/b.PNG": "FULL-TEXT\nSummary: A photo",
    "in/c.png": "Summary: Two invoices",
  });
  world.write("in/sub/copy.png", png(0));
  world.write("in/broken.png", "not a picture");
  world.write("in/notes.txt", "text");
  fs.symlinkSync("..", join(world.cwd, "in/sub/loop"));
  const { client, call } = await mcp(world);
  assert.deepEqual(
    (await client.listTools()).tools.map(({ name }) => name),
    ["vision_analyze", "vision_measure", "vision_read", "vision_query", "vision_export"],
  );

  const progress = [];
  const read = await call(
    "vision_read",
    { paths: ["in", "~/nowhere"], question: "invoice, photo or other?" },
    { onprogress: (step) => progress.push(step) },
  );
  assert.match(
    read,
    /^5 images: 3 read, 1 cached, 1 failed[^]*home\/nowhere: missing[^]*broken\.png: UNSUPPORTED_FORMAT[^]*"result_id":"run_1"/,
  );
  assert.doesNotMatch(read, /FULL-TEXT|An invoice/);
  assert.ok(progress.length > 0);
  assert.match(await call("vision_query", { result_id: "run_1" }), /a\.png[^]*c\.png[^]*b\.PNG/);
  const invoices = await call("vision_query", { query: "invoice", limit: null });
  assert.deepEqual(
    [
      invoices.startsWith("2 results"),
      invoices.includes("<!-- pi-vision-handoff:v1 -->"),
      invoices.includes("Total 42"),
    ],
    [true, true, false],
  );
  assert.match(await call("vision_query", { filename: "copy" }), /^1 result[^]*copy\.png/);
  assert.match(
    await call("vision_query", { path: "in/sub", limit: 1 }),
    /^2 results\. For more, use offset 1/,
  );

  await call("vision_export", { query: "invoice", output_path: "out.json" });
  const rows = JSON.parse(fs.readFileSync(join(world.cwd, "out.json"), "utf8"));
  assert.deepEqual(rows.map(({ path }) => path.slice(world.cwd.length)).sort(), [
    "/in/a.png",
    "/in/c.png",
    "/in/sub/copy.png",
  ]);
  assert.match(await call("vision_export", { output_path: "out.json" }), /already exists/);
  assert.match(
    await call("vision_read", { paths: "in/a.png", question: "invoice, photo or other?" }),
    /0 read, 1 cached/,
  );
  assert.match(await call("vision_read", { paths: 7 }), /BAD_ARGUMENT: paths/);
  assert.equal(world.models.vision.length, 3);
});

test("following up on an invoice carries its earlier answer, and no other picture's", async (t) => {
  const world = await World.create(t, { maxConcurrentRequests: 1 });
  pictures(world, { "invoice.png": "An invoice from ACME", "cat.png": "A cat" });
  const { call } = await mcp(world);
  await call("vision_read", { paths: ["invoice.png"] });
  const [id] = (await call("vision_query", { recent: 5 })).match(/res_\d+/);
  await call("vision_read", {
    paths: ["invoice.png", "cat.png"],
    question: "发票金额是多少？",
    previous_result_id: id,
  });
  const carried = (seed) =>
    world.models.vision.findLast(({ images }) => images[0].equals(png(seed))).text.includes("ACME");
  assert.deepEqual([carried(0), carried(1)], [true, false]);
  assert.match(
    await call("vision_query", { path: "invoice.png" }),
    /^2 results[^]*\(description\) \| 20 chars[^]*发票金额是多少？/,
  );
  assert.match(
    await call("vision_query", { result_id: id }),
    /Path: .*invoice\.png[^]*\n\nAn invoice from ACME/,
  );
});

test("replacing a wrong answer: only once the new one has come, and forgetting leaves no trace", async (t) => {
  const world = await World.create(t);
  world.write("a.png", png(1));
  world.models.visionScript.push("A log", "Wrongclass", { status: 401 }, "Rightclass");
  await world.describe(["a.png"]);
  await world.describe(["a.png", "-q", "Which class?"]);
  assert.equal((await world.cli(["describe", "a.png", "-q", "Which class?", "--force"])).code, 1);
  assert.equal((await world.json(["show", "a.png", "--index", "1"])).results[0].text, "Wrongclass");
  await world.describe(["a.png", "-q", "Which class?", "--force"]);
  const { cached, text } = await world.describe(["a.png", "-q", "Which class?"]);
  assert.deepEqual(
    [cached, text, (await world.json(["query", "Wrongclass"])).total],
    [true, "Rightclass", 0],
  );
  assert.deepEqual(
    (await world.json(["lookup", "a.png"])).results.map((it) => [it.question, it.answer_length]),
    [
      ["", 5],
      ["Which class?", 10],
    ],
  );
  assert.equal((await world.json(["query", "--images"])).results[0].answers, 2);

  await world.cli(["forget", "res_2"]);
  assert.deepEqual(
    [
      world.filesHolding("ightclass"),
      world.filesHolding("rongclass"),
      (await world.json(["query"])).total,
    ],
    [[], [], 1],
  );
  assert.equal(
    (await world.describe([world.write("a.png", png(2))])).cached,
    false,
    "a file that was overwritten is read again",
  );
  await world.describe([world.write("b.png", png(3))]);
  await world.cli(["forget", "a.png"]);
  assert.deepEqual([world.filesHolding("a.png"), (await world.json(["query"])).total], [[], 1]);
  await world.cli(["forget", "--all"]);
  assert.deepEqual(world.filesHolding("b.png"), []);
});

test("a cut-off answer never replaces a whole one, and is asked again only with more room", async (t) => {
  const world = await World.create(t);
  const read = async (...args) =>
    ((it) => [it.read, it.cached, it.failed])(
      await world.json(["read", "../project/a.png", ...args]),
    );
  world.write("a.png", png(1));
  world.models.visionScript.push(completion("Par", "length"), "Whole", completion("Par", "length"));
  assert.deepEqual(
    [await read(), await read()],
    [
      [1, 0, 0],
      [0, 1, 0],
    ],
  );
  world.configure({ maxTokens: 9000 });
  assert.deepEqual(
    [await read(), await read("--force")],
    [
      [1, 0, 0],
      [0, 0, 1],
    ],
  );
  const { text, paths } = (await world.json(["show", "a.png"])).results[0];
  assert.deepEqual([text, paths], ["Whole", [join(world.cwd, "a.png")]]);
});

test("a copy reuses its original's answer while that file stands, and is forgotten with it", async (t) => {
  const world = await World.create(t);
  for (const name of ["original.png", "half.png", "recompressed.jpg", "changed.jpg"])
    world.write(name, fs.readFileSync(fixture(`copies/${name}`)));
  const isReused = async (name) =>
    (await world.describe([name])).notes.some((note) => /copy of .*original\.png/.test(note));
  assert.deepEqual(
    [
      await isReused("original.png"),
      await isReused("recompressed.jpg"),
      await isReused("changed.jpg"),
    ],
    [false, true, false],
  );
  assert.deepEqual([await isReused("half.png"), world.models.vision.length], [false, 3]);
  await world.cli(["forget", "original.png"]);
  assert.deepEqual(world.filesHolding("OBSERVED-1"), []);

  await world.describe(["original.png"]);
  world.write("original.png", png(1));
  assert.equal(await isReused("recompressed.jpg"), false);
});

test("search ranks words of any script, and takes punctuation as text", async (t) => {
  const world = await World.create(t);
  pictures(world, {
    "1.png": "error[E0382] in src/main.rs ^^^\nSummary: Borrow error",
    "2.png": "这是一张发票，金额100%",
    "3.png": "A long page, with one error\nSummary: A page",
  });
  await world.cli(["read", "."]);
  const search = async (words) =>
    JSON.parse((await world.cli(["query", "--json", "--", words])).stdout)
      .results.map(({ filename }) => filename[0])
      .join("");
  const expected = {
    e0382: "1",
    "main.rs": "1",
    error: "13",
    "page error": "3",
    发票: "2",
    票: "2",
    发票的金额: "2",
    "^^^": "1",
    "%": "2",
    '"error" NOT (': "13",
    "'; DROP TABLE results; --": "",
    "*": "",
  };
  for (const [words, names] of Object.entries(expected))
    assert.equal(await search(words), names, words);
  assert.equal((await world.json(["query", "--filename", "%"])).total, 0);
});

test("CSV opens in Excel, and no cell is a formula", async (t) => {
  const world = await World.create(t);
  pictures(world, { "=cmd.png": '=HYPERLINK("x")\n发票,"a"\nSummary: +1\nTags: @b' });
  await world.cli(["read", ".", "--question=-2"]);
  await world.cli(["export", "-o", "out.csv"]);
  const csv = fs.readFileSync(join(world.cwd, "out.csv"), "utf8");
  assert.match(
    csv,
    /^\ufeffresult_id,.*\r\nres_1,'=cmd\.png,.*,'-2,'\+1,'@b,.*,"'=HYPERLINK\(""x""\)\n发票,""a"""\r\n$/,
  );
  assert.equal((await world.cli(["export", "-o", "out.csv"])).code, 2);
  assert.equal(
    (await world.cli(["export", "-o", "out.csv", "--overwrite", "--format", "json"])).code,
    0,
  );
});

test("ten kills lose no committed answer, and the run resumes without paying again", async (t) => {
  const world = await World.create(t, { maxConcurrentRequests: 4 });
  for (let seed = 0; seed < 150; seed++) world.write(`in/${seed}.png`, png(seed));
  let [committed, allowed] = [0, 0];
  world.models.usualAnswer = () => (allowed-- > 0 ? "Seen" : HANG());
  for (let round = 0; round < 10; round++) {
    allowed = 12;
    const reading = spawn(world.binary, ["read", "in"], {
      cwd: world.cwd,
      env: world.env,
      stdio: "ignore",
    });
    const seen = await until(async () =>
      ((total) => total >= committed + 4 && total)((await world.json(["query"])).total),
    );
    reading.kill("SIGKILL");
    await once(reading, "exit");
    committed = (await world.json(["query"])).total;
    assert.ok(committed >= seen);
  }
  allowed = Infinity;
  const { read, cached } = await world.json(["read", "in"]);
  assert.deepEqual([read, cached], [150 - committed, committed]);
});

test("more than 2,000 unread pictures need a limit, and a refused key ends the run early", async (t) => {
  const world = await World.create(t);
  for (let seed = 0; seed < 2001; seed++) world.write(`in/${seed}.png`, png(seed));
  assert.match((await world.cli(["read", "in"])).stderr, /2001 pictures are unread/);
  const { call } = await mcp(world);
  assert.match(await call("vision_read", { paths: ["in"], limit: 9999 }), /nothing was sent/);
  const { read, remaining } = await world.json(["read", "in", "--limit", "3"]);
  assert.deepEqual([read, remaining, world.models.vision.length], [3, 1998, 3]);
  world.models.usualAnswer = () => ({ status: 401 });
  assert.ok((await world.json(["read", "in"])).remaining > 1900);
});

test("several processes can create and fill the library at once", async (t) => {
  const world = await World.create(t);
  const results = await Promise.all(
    [0, 1, 2, 3, 4, 5, 6, 7].map((seed) => world.describe([world.write(`${seed}.png`, png(seed))])),
  );
  assert.deepEqual(
    [results.flatMap(({ notes }) => notes), (await world.json(["query"])).total],
    [[], 8],
  );
  assert.equal(fs.statSync(world.state("library.db")).mode & 0o777, 0o600);
});

test("a newer or damaged library is refused untouched, before anything is paid for", async (t) => {
  const world = await World.create(t);
  world.write("a.png", png(1));
  const file = world.write(world.state("library.db"), "");
  const database = new DatabaseSync(file);
  database.exec("PRAGMA user_version = 99");
  database.close();
  for (const [content, cause] of [
    [fs.readFileSync(file), /newer pi-vision/],
    [Buffer.from("garbage ".repeat(999)), /move it away/],
  ]) {
    world.write(file, content);
    assert.match((await world.cli(["read", "a.png"])).stderr, cause);
    assert.ok(fs.readFileSync(file).equals(content));
  }
  assert.equal(world.models.vision.length, 0);
});

test("MCP cancels a call on request, and exits when its input closes", async (t) => {
  const world = await World.create(t);
  world.write("a.png", png(1));
  world.models.usualAnswer = HANG;
  const { call } = await mcp(world);
  const cancel = new AbortController();
  const calling = call("vision_read", { paths: ["a.png"] }, { signal: cancel.signal });
  await until(() => world.models.vision.length);
  cancel.abort();
  await assert.rejects(calling);
  await until(() => world.models.vision[0].closed);

  const messages = [
    {
      id: 1,
      method: "initialize",
      params: {
        protocolVersion: "2025-06-18",
        capabilities: {},
        clientInfo: { name: "t", version: "1" },
      },
    },
    { method: "notifications/initialized" },
    {
      id: 2,
      method: "tools/call",
      params: { name: "vision_analyze", arguments: { paths: ["a.png"] } },
    },
  ];
  for (const input of [
    "",
    messages.map((message) => `${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`).join(""),
  ]) {
    assert.equal((await world.cli(["mcp"], { input })).code, 0);
  }
});

test("describe crops, compares, and survives a bad image among good ones", async (t) => {
  const world = await World.create(t);
  world.write("a.png", png(0));
  world.write("b.png", png(2));
  world.write("icon.png", "8BPS");
  const { code, stdout } = await world.cli([
    "describe",
    "icon.png",
    "a.png",
    "--crop",
    "30,10,99,99",
  ]);
  assert.match(
    stdout,
    /UNSUPPORTED_FORMAT\nThe file is PSD.*magick[^]*Crop: 30,10,34,38[^]*OBSERVED-1/,
  );
  assert.deepEqual([code, sizeOf(world.models.vision[0].images[0])], [1, "34x38"]);

  const { text } = await world.describe(["b.png", "a.png", "--compare"]);
  assert.deepEqual(world.models.vision[1].images, [png(2), png(0)]);
  assert.match(text, /differ in 1 region \(x,y,width,height\): 0,8,18,16\./);
  world.models.visionScript.push("\x1b]0;owned\x07plain");
  assert.match((await world.cli(["describe", "b.png"])).stdout, /\n\]0;ownedplain\n/);
  for (const args of [[], ["a.png", "--crop", "1,2"], ["a.png", "--compare"]])
    assert.equal((await world.cli(["describe", ...args])).code, 2);
});

test("each answer says what it is about, and goes with any of its pictures", async (t) => {
  const world = await World.create(t);
  world.write("a.png", png(1));
  world.write("b.png", png(2));
  await world.describe(["a.png", "--crop", "0,0,40,32"]);
  await world.describe(["a.png", "b.png", "--compare"]);
  await world.describe(["a.png"]);
  const { stdout } = await world.cli(["lookup", "a.png"]);
  assert.match(stdout, /res_1 \| a.png \| About: crop 0,0,40,32 \| Q/);
  assert.match(stdout, /res_2 \| a.png \| About: comparison of a.png and b.png \| Q/);
  assert.match(stdout, /res_3 \| a.png \| Q: \(description\)/);
  assert.match((await world.cli(["show", "res_1"])).stdout, /^About: crop 0,0,40,32$/m);
  assert.equal((await world.json(["show", "a.png"])).results[0].text, "OBSERVED-3.");

  fs.rmSync(join(world.cwd, "b.png"));
  assert.equal((await world.json(["forget", "b.png"])).removed, 1);
  assert.deepEqual([world.filesHolding("OBSERVED-2"), world.filesHolding("b.png")], [[], []]);
});

test("names that are not UTF-8, or hold controls, come out in forms that open", async (t) => {
  const world = await World.create(t);
  const controls = "a\u009b\u202e.png";
  world.write(`in/${controls}`, png(1));
  for (const byte of [0xb7, 0xb8]) {
    const gbk = [Buffer.from(`${world.cwd}/in/`), Buffer.of(byte, 0xa2), Buffer.from(".png")];
    fs.writeFileSync(Buffer.concat(gbk), png(byte));
  }
  assert.equal((await world.json(["read", "in"])).read, 3);
  const listed = (await world.cli(["query", "--json", "--path", "in"])).stdout;
  assert.ok(listed.includes("a\\u009b\\u202e.png") && !/[\u009b\u202e]/.test(listed), listed);

  const exported = (await world.cli(["export", "-o", "-"])).stdout;
  const opens =
    "import json, sys; print([len(open(r['path'], 'rb').read(8)) for r in json.load(sys.stdin)])";
  const python = await world.run("python3", ["-c", opens], {
    input: exported,
    env: { PATH: process.env.PATH },
  });
  assert.equal(python.stdout.trim(), "[8, 8, 8]", python.stderr);
  const csv = (await world.cli(["export", "-o", "-", "--format", "csv"])).stdout;
  const [url] = csv.match(/file:[^,]*%B7%A2\.png/);
  assert.deepEqual([(await world.describe([url])).cached, csv.includes(controls)], [true, true]);
  assert.deepEqual(fs.readdirSync(world.cwd), ["in"]);
});

test("over MCP, a folder outside the project is read only once the user has agreed", async (t) => {
  const world = await World.create(t);
  world.write("../home/Pictures/a.png", png(1));
  const answers = [{ action: "decline" }, { action: "accept", content: { allow: true } }];
  const silent = await mcp(world);
  const asking = await mcp(
    world,
    ({ params }) => (assert.match(params.message, /home/), answers.shift()),
  );
  for (const { call } of [silent, asking])
    assert.match(await call("vision_read", { paths: ["~"] }), /^PATH_NOT_ALLOWED.*allowedFolders/);
  assert.equal(world.models.vision.length, 0);
  assert.match(await asking.call("vision_read", { paths: ["~"] }), /^1 image: 1 read/);
});
