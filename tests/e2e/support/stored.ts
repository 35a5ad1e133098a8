// What the stored fixtures were asked, so that a later release can be asked the same.

import { readFileSync } from "node:fs";

/** An endpoint's address is part of each key, so it is a fixed name that the mock proxies. */
export const CONFIG = {
  model: "vision",
  baseUrl: "http://vision.invalid/v1",
  apiKey: "$STORED_KEY",
  requireHttps: false,
  headers: { "X-Title": "Stored" },
  imageDetail: "high",
  extraBody: { top_k: 1, enable_thinking: false },
  cacheNamespace: "mine",
  fallbacks: [{ model: "spare", baseUrl: "http://spare.invalid/v1" }],
};

/** One of Pi's models with a plain key, at a fixed address. */
export function usePiModel(world) {
  const file = `${world.agent}/models.json`;
  const { providers } = JSON.parse(readFileSync(file, "utf8"));
  providers.fixed = { ...providers.mock, baseUrl: CONFIG.baseUrl };
  world.write(file, { providers });
  world.write(world.configFile, { provider: "pi", model: "fixed/eye", requireHttps: false });
}

export function reachModels(world) {
  const proxy = new URL(world.models.url).origin;
  Object.assign(world.env, { HTTP_PROXY: proxy, NO_PROXY: "127.0.0.1", STORED_KEY: "stored-key" });
}

/** Commands whose answers a model gave in full. */
export const MODEL_ANSWERS = [
  ["describe", "a.png"],
  ["describe", "a.png", "-q", 'Why "this"?\n\tIt\'s e\u0301 \\ \u200d'],
  ["describe", "a.png", "-q", "这是什么？"],
  ["describe", "a.png", "-q", "これは何ですか"],
  ["describe", "a.png", "--crop", "0,0,40,32"],
  ["describe", "a.png", "b.png", "--compare"],
  ["describe", "a.png", "b.png", "--compare", "--crop", "8,8,40,32"],
  ["describe", "original.png"],
  ["read", "in", "-q", "Which kind?"],
  ["read", "a.png", "-q", "And then?", "--previous", "res_1"],
];

export const PI_QUESTIONS = [
  { text: 'Why "this"?', attached: ["a.png"] },
  { text: "看看b.png里的报错" },
  { text: "Read it", tool: ["read", { path: "cut.png" }] },
  { text: "Closer", tool: ["vision_analyze", { paths: ["a.png"], crop: "0,0,40,32" }] },
  { text: "Compare", tool: ["vision_analyze", { paths: ["a.png", "b.png"], compare: true }] },
];
