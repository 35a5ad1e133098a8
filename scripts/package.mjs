// Writes the npm tarballs: the main one, and one with the binary for each platform.
//
// PI_VISION_BINARY    a binary to use, in the place of `cargo build --release`
// PI_VISION_BINARIES  a folder with one for each platform, as in linux-x64/pi-vision
// PI_VISION_PACKAGE   the name to publish under; by default, the crate's
import { execFileSync, execSync } from "node:child_process";
import fs from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import process from "node:process";

const ROOT = resolve(import.meta.dirname, "..");
const HERE = `${process.platform}-${process.arch}`;

/** @param {string} platform */
function fileName(platform) {
  return platform.startsWith("win32") ? "pi-vision.exe" : "pi-vision";
}

/** @param {string} name */
function crateField(name) {
  const manifest = fs.readFileSync(join(ROOT, "Cargo.toml"), "utf8");
  return new RegExp(`^${name} = "(.*)"`, "m").exec(manifest)?.[1] ?? "";
}

function build() {
  execFileSync("cargo", ["build", "--release", "--locked"], { cwd: ROOT, stdio: "inherit" });
  return resolve(ROOT, process.env.CARGO_TARGET_DIR ?? "target", "release", fileName(HERE));
}

/** By platform. */
function findBinaries() {
  const folder = process.env.PI_VISION_BINARIES;
  if (!folder) return new Map([[HERE, resolve(process.env.PI_VISION_BINARY ?? build())]]);
  return new Map(fs.readdirSync(folder).map((it) => [it, resolve(folder, it, fileName(it))]));
}

/**
 * @param {string} out
 * @param {object} manifest
 * @param {(folder: string) => void} fill Puts the package's files there.
 */
function pack(out, manifest, fill) {
  const folder = fs.mkdtempSync(join(tmpdir(), "pi-vision-package-"));
  try {
    const common = { version: crateField("version"), license: crateField("license") };
    const json = JSON.stringify({ ...manifest, ...common }, null, 2);
    fs.writeFileSync(join(folder, "package.json"), `${json}\n`);
    fs.copyFileSync(join(ROOT, "LICENSE"), join(folder, "LICENSE"));
    fill(folder);
    // Through a shell, since npm is a script on Windows.
    const tarball = execSync("npm pack --silent", { cwd: folder, encoding: "utf8" }).trim();
    fs.copyFileSync(join(folder, tarball), join(out, tarball));
    process.stdout.write(`${join(out, tarball)}\n`);
  } finally {
    fs.rmSync(folder, { recursive: true });
  }
}

/** @param {string} out @param {string} name @param {string} platform @param {string} binary */
function packBinary(out, name, platform, binary) {
  const [os, cpu] = platform.split("-");
  const description = `The ${platform} binary of ${name}`;
  const libc = os === "linux" ? ["glibc"] : undefined;
  pack(out, { name: `${name}-${platform}`, description, os: [os], cpu: [cpu], libc }, (folder) => {
    fs.copyFileSync(binary, join(folder, fileName(platform)));
    fs.chmodSync(join(folder, fileName(platform)), 0o755);
  });
}

/**
 * The shim as `install` writes it, less what ties it to a binary on this machine.
 * @param {string} folder @param {string} binary
 */
function writeShim(folder, binary) {
  execFileSync(binary, ["install", "--into", folder]);
  fs.rmSync(join(folder, "index.ts"));
  const file = join(folder, "manifest.json");
  const manifest = JSON.parse(fs.readFileSync(file, "utf8"));
  fs.writeFileSync(file, JSON.stringify({ ...manifest, binary: undefined }));
}

/** @param {string} out @param {string} name @param {Map<string, string>} binaries */
function packMain(out, name, binaries) {
  // Only those that are built, so that npm looks for no name that may be a stranger's.
  const platforms = [...binaries.keys()].map((it) => [`${name}-${it}`, crateField("version")]);
  const manifest = {
    name,
    description: crateField("description"),
    keywords: ["pi-package", "vision", "ocr", "mcp"],
    type: "module",
    bin: { "pi-vision": "npm/cli.js" },
    pi: { extensions: ["./npm/pi.ts"] },
    optionalDependencies: Object.fromEntries(platforms),
  };
  pack(out, manifest, (folder) => {
    fs.copyFileSync(join(ROOT, "README.md"), join(folder, "README.md"));
    fs.cpSync(join(ROOT, "src/integrations/npm"), join(folder, "npm"), { recursive: true });
    writeShim(join(folder, "pi"), binaries.get(HERE) ?? build());
  });
}

const [folder, ...more] = process.argv.slice(2);
if (!folder || more.length) {
  process.stderr.write("usage: scripts/package OUT\n");
  process.exit(2);
}
const out = resolve(folder);
const name = process.env.PI_VISION_PACKAGE || crateField("name");
const binaries = findBinaries();
fs.mkdirSync(out, { recursive: true });
for (const [platform, binary] of binaries) packBinary(out, name, platform, binary);
packMain(out, name, binaries);
