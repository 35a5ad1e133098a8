// The npm package, as Pi and npm install it on a machine with no Rust.
import assert from "node:assert/strict";
import { execFileSync, execSync } from "node:child_process";
import fs from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { png } from "./support/png.ts";
import { registry } from "./support/registry.ts";
import { BINARY, count, fixture, isRunning, PI, until, World } from "./support/world.ts";

const NPM = dirname(execSync("command -v npm", { encoding: "utf8" }).trim());

/** The same package under the next version. */
function bumped(tarball, version) {
  const folder = fs.mkdtempSync(`${tarball}-`);
  execFileSync("tar", ["-xzf", tarball], { cwd: folder });
  const file = join(folder, "package/package.json");
  fs.writeFileSync(file, fs.readFileSync(file, "utf8").replaceAll(`"${version}"`, '"99.0.0"'));
  const next = tarball.replace(version, "99.0.0");
  execFileSync("tar", ["-c", "-I", "gzip -1", "-f", next, "package"], { cwd: folder });
  return next;
}

test("the package installs, upgrades over a running daemon, and lives beside `install`", async (t) => {
  const world = await World.create(t);
  const npm = await registry(t);
  Object.assign(world.env, {
    PATH: `${dirname(process.execPath)}:${NPM}:/usr/bin:/bin`,
    npm_config_registry: npm.url,
    npm_config_audit: "false",
    npm_config_update_notifier: "false",
  });
  const succeed = async (program, args, options?) => {
    const { code, stdout, stderr } = await world.run(program, args, options);
    assert.equal(code, 0, stderr);
    return stdout;
  };
  const script = fixture("../../../scripts/package");
  const written = await succeed(script, ["out"], { env: { PI_VISION_BINARY: BINARY } });
  const tarballs = written.trim().split("\n");
  const [platform, main] = tarballs.map(npm.publish);
  assert.deepEqual(main.optionalDependencies, { [platform.name]: platform.version });
  assert.deepEqual(
    [main.scripts, platform.scripts, platform.os],
    [undefined, undefined, [process.platform]],
  );

  // `world.pi` would otherwise run `pi-vision install`.
  world.installed = { code: 0 };
  const handOff = async (version, seed) => {
    const pi = await world.pi(version);
    const { text, tools } = await pi.ask("What is this?", [png(seed)]);
    assert.deepEqual(
      [count(text, "OBSERVED"), tools.filter((it) => it === "vision_analyze").length],
      [1, 1],
    );
    return pi;
  };
  await succeed(process.execPath, [PI["1.11"], "install", "npm:pi-vision"]);
  const running = await handOff("1.11", 1);
  await handOff("0.83", 2);

  await t.test("an upgrade", async () => {
    const old = world.daemon().pid;
    tarballs.map((it) => bumped(it, main.version)).forEach(npm.publish);
    await succeed(process.execPath, [PI["1.11"], "install", "npm:pi-vision@99.0.0"]);
    await handOff("1.11", 3);
    await until(() => !isRunning(old));
    assert.equal(count((await running.ask("And this?", [png(4)])).text, "OBSERVED"), 2);
  });

  await t.test("the command, and the shim that it installs", async () => {
    const prefix = join(world.root, "global");
    await succeed("npm", ["install", "--global", "--offline", "--prefix", prefix, ...tarballs]);
    const command = join(prefix, "bin/pi-vision");
    assert.match(await succeed(command, ["describe", "-"], { input: png(5) }), /OBSERVED/);
    assert.equal((await world.run(command, ["describe"])).code, 2);
    assert.match(await succeed("npx", ["--yes", "pi-vision", "--version"]), /^pi-vision \d/);

    await succeed(command, ["install"]);
    await handOff("1.11", 6);
    await succeed(command, ["stop"]);
    fs.rmSync(join(prefix, "lib/node_modules", platform.name), { recursive: true });
    assert.match((await world.run(command, ["status"])).stderr, /is missing.*optional/);
    await handOff("1.11", 7);
  });
});
