// One picture all the way, on loopback: a OneBot v11 client, real AstrBot, the controller, real Pi, and back.
//   ASTRBOT=/path/to/bin/astrbot node tests/e2e/manual/astrbot.ts
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Remote } from "../support/remote.ts";
import { freePort, OCR_WEIGHTS, SAMPLE, until } from "../support/world.ts";

const [BOT, ADMIN, STRANGER] = [1000, 2000, 3000];

/** Plays the chat platform: posts messages, and collects what the bot sends. */
async function connectChat(port, sent) {
  let socket;
  while (socket?.readyState !== WebSocket.OPEN) {
    socket = new WebSocket(`ws://127.0.0.1:${port}/ws`, {
      headers: { "X-Self-ID": String(BOT), "X-Client-Role": "Universal" },
    });
    await sleep(500);
  }
  socket.onmessage = ({ data }) => {
    const { action, params, echo } = JSON.parse(data);
    if (action.startsWith("send"))
      sent.push({
        to: Number(params.group_id ?? params.user_id),
        text: params.message.map((part) => part.data.text).join(""),
      });
    socket.send(
      JSON.stringify({ status: "ok", retcode: 0, data: { message_id: sent.length }, echo }),
    );
  };
  const say = (user_id, text, more = [], group_id?) => {
    const where = group_id
      ? { message_type: "group", sub_type: "normal", group_id }
      : { message_type: "private", sub_type: "friend" };
    const message = [{ type: "text", data: { text } }, ...more];
    const about = {
      post_type: "message",
      time: Math.floor(Date.now() / 1000),
      self_id: BOT,
      message_id: Date.now(),
      sender: { user_id, nickname: "n" },
    };
    socket.send(JSON.stringify({ ...about, ...where, user_id, message, raw_message: text }));
  };
  return { socket, say };
}

test("an admin's photo is answered in the chat, even across an outage", async (t) => {
  const remote = await Remote.start(t);
  const { world } = remote;
  world.configure({ model: null, ocrModelDir: OCR_WEIGHTS });
  const [port, data] = [await freePort(), join(world.cwd, "data")];
  world.write(".astrbot", "");
  world.write("data/cmd_config.json", {
    admins_id: [String(ADMIN)],
    disable_metrics: true,
    // Whatever AstrBot would fetch by itself goes to the mock.
    http_proxy: new URL(world.models.url).origin,
    dashboard: { enable: false, host: "127.0.0.1", port: await freePort() },
    platform: [
      {
        id: "qq",
        type: "aiocqhttp",
        enable: true,
        ws_reverse_host: "127.0.0.1",
        ws_reverse_port: port,
        ws_reverse_token: "",
      },
    ],
  });
  await world.cli(["install", "astrbot", join(data, "plugins")]);
  world.write("data/config/astrbot_plugin_pi_vision_config.json", {
    controller_url: remote.url,
    controller_bearer: remote.token,
  });
  const env = {
    ...world.env,
    ASTRBOT_DISABLE_METRICS: "1",
    HTTPS_PROXY: new URL(world.models.url).origin,
  };
  const astrbot = spawn(process.env.ASTRBOT ?? "astrbot", ["run"], {
    cwd: world.cwd,
    env,
    stdio: process.env.VERBOSE ? "inherit" : "ignore",
  });
  world.cleanups.push(() => (astrbot.kill("SIGKILL"), once(astrbot, "exit")));

  const sent = [];
  let chat = await connectChat(port, sent);
  const heard = (pattern) =>
    until(() => sent.find(({ text }) => pattern.test(text)), String(pattern));
  chat.say(STRANGER, "/pi list");
  chat.say(ADMIN, "/pi list", [], 77);
  chat.say(ADMIN, "/pi start phone");
  await heard(/phone is running/);

  const held = Promise.withResolvers();
  world.models.mainScript.push(({ text }) =>
    held.promise.then(() => `I can read: ${text.match(/error\[E\d+\].*/)}`),
  );
  chat.say(ADMIN, "/pi ask Why does this fail?", [
    { type: "image", data: { file: `base64://${fs.readFileSync(SAMPLE, "base64")}` } },
  ]);
  await until(() => world.models.main.length);
  chat.socket.close();
  await sleep(500);
  held.resolve();
  await sleep(2000);
  chat = await connectChat(port, sent);
  await heard(/I can read: error\[E0382\]/);
  chat.socket.close();
  console.log(sent);
  assert.deepEqual(
    sent.map(({ to }) => to),
    [ADMIN, ADMIN, ADMIN],
  );
});
