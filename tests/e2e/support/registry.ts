// An npm registry on loopback, for the tarballs that scripts/package writes.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import { basename } from "node:path";

export async function registry(t) {
  const packages = new Map();
  const tarballs = new Map();
  const server = http.createServer(({ url }, response) => {
    const name = decodeURIComponent(url.slice(1));
    if (tarballs.has(name)) return fs.createReadStream(tarballs.get(name)).pipe(response);
    response.writeHead(packages.has(name) ? 200 : 404, {
      "content-type": "application/json",
      "cache-control": "no-store",
    });
    response.end(JSON.stringify(packages.get(name) ?? {}));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => (server.closeAllConnections(), server.close()));
  const url = `http://127.0.0.1:${server.address().port}/`;

  function publish(tarball) {
    const manifest = JSON.parse(execFileSync("tar", ["-xzOf", tarball, "package/package.json"]));
    const { name, version } = manifest;
    tarballs.set(basename(tarball), tarball);
    const dist = { tarball: `${url}${basename(tarball)}` };
    const versions = { ...packages.get(name)?.versions, [version]: { ...manifest, dist } };
    packages.set(name, { name, versions, "dist-tags": { latest: version } });
    return manifest;
  }
  return { url, publish };
}
