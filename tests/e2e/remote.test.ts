// The remote controller, with real Pi children.
import assert from "node:assert/strict";
import { once } from "node:events";
import { request } from "node:http";
import { test } from "node:test";
import { png } from "./support/png.ts";
import { Remote } from "./support/remote.ts";
import { isRunning, PI, until } from "./support/world.ts";

const picture = (seed) => ({ mediaType: "image/png", data: png(seed).toString("base64") });

for (const version of Object.keys(PI)) {
  test(`${version}: each job ends with its own answer or error, and nothing is written down`, async (t) => {
    const remote = await Remote.start(t, version);
    const { world } = remote;
    assert.equal((await remote.api("sessions/start", { alias: "a" })).session.status, "running");
    const watcher = remote.spawn("watch", "a");
    await until(() => watcher.text.includes("Watching"));
    const run = async (text, images?) => remote.result(await remote.submit("a", text, images));

    assert.match(
      (await run("PRIVATE\u2028words", [picture(1)])).resultText,
      /^Echo: PRIVATE\u2028words[^]*OBSERVED-1/,
    );
    world.models.mainScript.push({ status: 400, body: { error: { message: "model says no" } } });
    const { status, errorCode, errorMessage, resultText } = await run("Fail");
    assert.deepEqual(
      [status, errorCode, errorMessage.includes("model says no"), resultText],
      ["failed", "assistant-error", true, null],
    );
    assert.match((await run("/vision status")).resultText, /Vision handoff is active/);
    assert.match((await run("/vision model")).resultText, /is still/, "a dialog does not block");

    const [hung, next] = [await remote.hang("a"), await remote.submit("a", "Next")];
    assert.equal((await remote.api("sessions/abort", { alias: "a" })).jobId, "j5");
    const aborted = await remote.result(hung);
    assert.deepEqual(
      [
        aborted.status,
        aborted.interrupted,
        aborted.resultText,
        (await remote.result(next)).resultText,
      ],
      ["completed", true, null, "Echo: Next"],
    );
    assert.equal(
      (await remote.api("jobs/cancel", { requestId: await remote.hang("a") })).job.status,
      "cancelled",
    );
    assert.equal((await run("Last")).resultText, "Echo: Last");

    await remote.api("sessions/stop", { alias: "a" });
    await watcher.exited;
    assert.match(watcher.text, /> PRIVATE[^]*Echo: Next\n\[done\]/);
    assert.deepEqual(
      [
        ...["PRIVATE", "OBSERVED", remote.token].flatMap((text) => world.filesHolding(text)),
        remote.process.text.includes("PRIVATE"),
      ],
      [false],
    );
  });
}

test("three aliases run at once; a full queue, a crash and a forced stop each end their jobs", async (t) => {
  const remote = await Remote.start(t, "1.11", { maxJobsPerAlias: 2 });
  const bystander = await remote.world.pi("1.11");
  const started = await Promise.all(
    ["a", "b", "c"].map((alias) => remote.api("sessions/start", { alias })),
  );
  assert.equal(await remote.api("sessions/start", { alias: "d" }), "429 session-limit");
  const running = [await remote.hang("a"), await remote.hang("b"), await remote.hang("c")];
  const queued = [
    await remote.submit("a", "One"),
    await remote.submit("a", "Two"),
    await remote.submit("a", "Three"),
  ];
  assert.equal(queued.pop(), "429 queue-full");
  assert.deepEqual((await remote.api("sessions")).sessions[0].queue, { queued: 2, active: 1 });

  const polls = Promise.all([running[0], ...queued].map((id) => remote.result(id)));
  process.kill(started[0].session.pid, "SIGKILL");
  assert.ok(
    (await polls).every(
      (job) =>
        job.status === "failed" &&
        job.errorCode === "session-ended" &&
        /SIGKILL/.test(job.errorMessage),
    ),
  );

  assert.equal(await remote.api("sessions/stop", { alias: "b" }), "409 session-busy");
  assert.equal(
    (await remote.api("sessions/stop", { alias: "b", force: true })).session.status,
    "stopped",
  );
  assert.deepEqual(
    [(await remote.result(running[1])).status, isRunning(started[1].session.pid)],
    ["cancelled", false],
  );

  remote.process.kill("SIGKILL");
  await until(() => !isRunning(started[2].session.pid));
  await remote.serve();
  assert.equal(
    await remote.api("sessions/start", { alias: "c", profile: "blind" }),
    "409 session-conflict",
  );
  const { pid } = (await remote.api("sessions/start", { alias: "c" })).session;
  remote.process.kill("SIGTERM");
  await remote.process.exited;
  assert.deepEqual([isRunning(pid), isRunning(bystander.process.pid)], [false, true]);
});

test("a Pi that ignores its input is ended with signals", async (t) => {
  const remote = await Remote.start(t, "1.11", { stopGraceMs: 100, signalGraceMs: 100 });
  const { pid } = (await remote.api("sessions/start", { alias: "a" })).session;
  process.kill(pid, "SIGSTOP");
  assert.equal((await remote.api("sessions/stop", { alias: "a" })).session.status, "stopped");
  assert.ok(!isRunning(pid));
});

test("each refusal has KiPSel's status and code", async (t) => {
  const remote = await Remote.start(t, "1.11", {
    maxTextChars: 10,
    maxImageBytesPerImage: 200,
    maxImageBytesTotal: 300,
    maxBodyBytes: 4000,
  });
  await remote.api("sessions/start", { alias: "a", profile: "blind" });
  const job = { requestId: "request-1", alias: "a", text: "Hi" };
  const sized = (bytes) => ({
    mediaType: "image/png",
    data: Buffer.alloc(bytes).toString("base64"),
  });
  assert.equal((await remote.api("jobs", job)).job.id, (await remote.api("jobs", job)).job.id);
  const refusals = {
    "401 unauthorized": ["health", undefined, { authorization: "Bearer wrong" }],
    "404 not-found": ["jobs"],
    "415 unsupported-media-type": ["jobs", job, { "content-type": "text/plain" }],
    "413 payload-too-large": ["jobs", { text: "x".repeat(4000) }],
    "400 invalid-json": ["jobs", "{"],
    "400 invalid-alias": ["sessions/start", { alias: "-a" }],
    "400 invalid-project": ["sessions/start", { alias: "b", project: "/etc" }],
    "400 invalid-profile": ["sessions/start", { alias: "b", profile: "other" }],
    "503 start-failed": ["sessions/start", { alias: "b", profile: "broken" }],
    "404 session-not-found": ["sessions/abort", { alias: "z" }],
    "404 job-not-found": ["jobs/result?requestId=unknown"],
    "409 request-conflict": ["jobs", { ...job, text: "Other" }],
    "409 vision-required": ["jobs", { ...job, requestId: "request-2", images: [sized(9)] }],
    "400 invalid-request": ["jobs", { ...job, text: "Eleven long" }],
    "400 invalid-image": ["jobs", { ...job, images: [{ mediaType: "image/png", data: "AA" }] }],
    "413 image-limit": ["jobs", { ...job, images: Array(4).fill(sized(1)) }],
    "413 image-too-large": ["jobs", { ...job, images: [sized(201)] }],
    "413 image-total-too-large": ["jobs", { ...job, images: [sized(200), sized(101)] }],
  };
  for (const [expected, call] of Object.entries(refusals))
    assert.equal(await remote.api(...call), expected);
  assert.deepEqual((await remote.api("projects")).profiles.slice(0, 2), [
    { name: "plain", vision: true },
    { name: "blind", vision: false },
  ]);

  const [foreign] = await once(
    request(`${remote.url}/v1/health`, {
      localAddress: "127.0.0.2",
      headers: { authorization: `Bearer ${remote.token}` },
    }).end(),
    "response",
  );
  assert.equal(foreign.resume().statusCode, 403);
  assert.match((await remote.world.cli(["remote", "init"])).stderr, /already exists/);
  assert.match(
    (await remote.world.cli(["remote", "init", "--config", "open.json", "--host", "0.0.0.0"]))
      .stderr,
    /must be a loopback/,
  );
});

test("every chat command, and replies that wait until they are delivered", async (t) => {
  const remote = await Remote.start(t);
  const conversation = async (...turns) => {
    for (const [text, expected, more] of turns)
      assert.match(await remote.say(text, more), expected, text);
  };
  await conversation(
    ["/pi", /\/pi start/],
    ["/pi ask Hi", /Choose a session/],
    ["/pi start a", /a is running/],
    ["/pi start b default blind", /b is running/],
  );
  await conversation(
    ["/pi use z", /not running/],
    ["/pi use b", /using b/],
    ["/pi ask See", /takes no pictures/, { images: [picture(1)] }],
    ["/pi use a", /using a/],
  );
  const long = Array.from({ length: 400 }, (_, line) => `line ${line}`).join("\n");
  const asked = { id: "sent-twice", images: [picture(1)] };
  await conversation(
    [`/pi ask ${long}`, /working on j1/, asked],
    [`/pi ask ${long}`, /working on j1/, asked],
  );

  const { letters } = await remote.api("chat/outbox", {});
  assert.ok(
    letters.length > 2 &&
      letters.every(({ chat, text }) => chat === "admin" && text.length <= 1500),
  );
  assert.match(
    letters.map(({ text }) => text).join(""),
    new RegExp(`^\\[a\\] j1 is done\nEcho: ${long}[^]*OBSERVED-1`),
  );
  assert.deepEqual(
    (await remote.api("chat/outbox", { delivered: [letters[0].id] })).letters,
    letters.slice(1),
  );

  await conversation(["/pi ask HANG", /j2/]);
  await until(() => remote.world.models.main.length === 2);
  await conversation(
    ["/pi ask x", /behind 1/],
    ["/pi ask y", /behind 2/],
    ["/pi queue", /j2 running: HANG\nj3 waiting: x\nj4/],
    ["/pi cancel j3", /Cancelled 1/],
  );
  await conversation(
    ["/pi list", /\* a \(default\/plain\): running, jobs: 2\nb /],
    ["/pi cancel all", /Cancelled 1/],
    ["/pi stop", /Add force/],
    ["/pi 中止", /正在中止 j2/],
  );
  assert.match(
    (await remote.api("chat/outbox", { delivered: letters.map(({ id }) => id) })).letters[0].text,
    /j2 已中止/,
  );
  await conversation(
    ["/pi stop b", /b 已停止/],
    ["/pi stop force", /a has stopped/, { language: "en" }],
  );
});

test("a chat hears that its job ended with the controller, at once or after a restart", async (t) => {
  const remote = await Remote.start(t);
  await remote.say("/pi start a");
  for (const chat of ["online", "offline"]) await remote.say("/pi ask HANG PRIVATE", { chat });
  await until(() => remote.world.models.main.length);
  remote.process.kill("SIGTERM");
  const { letters } = await remote.api("chat/outbox", {});
  const heard = letters.find(({ chat }) => chat === "online");
  assert.match(heard.text, /j1 was cancelled\nsession-ended/);
  await remote.api("chat/outbox", { delivered: [heard.id] });
  await remote.process.exited;

  await remote.serve();
  const [notice, ...others] = (await remote.api("chat/outbox", {})).letters;
  assert.deepEqual(
    [notice.chat, others, remote.world.filesHolding("PRIVATE")],
    ["offline", [], []],
  );
  assert.match(notice.text, /The controller was stopped/);
});

test("a field that is not valid is named, with its rule", async (t) => {
  const remote = await Remote.start(t);
  const messageFor = async (job) => {
    const headers = { authorization: `Bearer ${remote.token}`, "content-type": "application/json" };
    const body = JSON.stringify({ requestId: "request-1", alias: "a", ...job });
    const response = await fetch(`${remote.url}/v1/jobs`, { method: "POST", headers, body });
    return (await response.json()).message;
  };
  assert.match(await messageFor({ requestId: "r1" }), /requestId must have 8 to 128 characters/);
  assert.match(
    await messageFor({ images: [{ data: 7 }] }),
    /images\[0\]\.data: .*expected a string/,
  );
  assert.match(await messageFor({ text: " " }), /text must not be blank/);
});
