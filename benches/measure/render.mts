// Screenshots of local pages at scales 1 and 2, each with Chromium's own boxes and styles.
//   node benches/measure/render.mts OUT PAGE.html[?query][#class-for-body]…
// Needs chromium on PATH, and playwright-core in the current folder. No request leaves the machine.
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { createRequire } from "node:module";
import { join, resolve } from "node:path";

const { chromium } = createRequire(resolve("any.js"))("playwright-core");
const [out, ...pages] = process.argv.slice(2);

/** Runs in the page. Boxes are [left, top, right, bottom] in CSS pixels, cut to what is visible. */
function readTruth() {
  const paint = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const over = (behind, colour, opacity) => {
    paint.globalAlpha = 1;
    paint.fillStyle = `rgb(${behind})`;
    paint.fillRect(0, 0, 1, 1);
    paint.globalAlpha = opacity;
    paint.fillStyle = colour;
    paint.fillRect(0, 0, 1, 1);
    return [...paint.getImageData(0, 0, 1, 1).data.slice(0, 3)];
  };
  const distance = (a, b) => Math.max(...a.map((level, index) => Math.abs(level - b[index])));
  const cut = ({ left, top, right, bottom }, clip) => [
    Math.max(left, clip[0]),
    Math.max(top, clip[1]),
    Math.min(right, clip[2]),
    Math.min(bottom, clip[3]),
  ];
  const isOnTop = (element, [left, top, right, bottom]) =>
    [0.1, 0.5, 0.9].some((at) =>
      element.contains(
        document.elementFromPoint(left + (right - left) * at, top + (bottom - top) * at),
      ),
    );
  const truth = { boxes: [], elements: [], drawings: [], texts: [], controls: [] };

  function visit(element, behind, opacity, clip) {
    const style = getComputedStyle(element);
    opacity *= Number(style.opacity);
    if (style.display === "none" || opacity < 0.05) return;
    if (style.position === "fixed") clip = [0, 0, innerWidth, innerHeight];
    const box = cut(element.getBoundingClientRect(), clip);
    const [width, height] = [box[2] - box[0], box[3] - box[1]];
    const isImage = style.backgroundImage !== "none" && !/svg/.test(style.backgroundImage);
    const isOpaque =
      distance(
        over([0, 0, 0], style.backgroundColor, opacity),
        over([255, 255, 255], style.backgroundColor, opacity),
      ) === 0;
    const fill =
      isImage || !(behind || isOpaque)
        ? null
        : over(behind ?? [0, 0, 0], style.backgroundColor, opacity);
    const isShown =
      width > 0 && height > 0 && style.visibility === "visible" && isOnTop(element, box);
    if (isShown) {
      truth.elements.push(box);
      if (element.matches("canvas, svg")) return void truth.drawings.push(box);
      const sides = ["Left", "Top", "Right", "Bottom"].map((side) => {
        const colour = over(fill ?? [128, 128, 128], style[`border${side}Color`], opacity);
        return (
          parseFloat(style[`border${side}Width`]) > 0 &&
          distance(colour, fill ?? [128, 128, 128]) > 2
        );
      });
      const standsOut = fill && (!behind || distance(fill, behind) > 2 || sides.every(Boolean));
      if (standsOut && Math.min(width, height) >= 8 && !element.matches("img, html, body")) {
        const radius = Math.min(
          parseFloat(style.borderTopLeftRadius) *
            (style.borderTopLeftRadius.endsWith("%") ? width / 100 : 1),
          width / 2,
          height / 2,
        );
        truth.boxes.push({
          box,
          fill,
          isOpaque,
          radius,
          name: `${element.localName}.${element.classList}`,
        });
      }
      const label = element.innerText?.trim() ?? "";
      if (element.matches("a[href], button") && /^\w[\w ]{1,28}$/.test(label) && height >= 10)
        truth.controls.push({ label, box });
    }
    if (style.overflow !== "visible" && !element.matches("html, body")) clip = box;
    for (const node of element.childNodes) {
      if (node instanceof Element) visit(node, fill, opacity, clip);
      else if (isShown && fill && node.nodeType === Node.TEXT_NODE && /\w{2}/.test(node.data)) {
        const range = new Range();
        range.selectNode(node);
        for (const line of [...range.getClientRects()].filter(
          (it) => cut(it, clip)[3] >= it.bottom && cut(it, clip)[2] > it.left + 4,
        ))
          truth.texts.push({
            box: cut(line, clip),
            text: node.data.trim().slice(0, 30),
            color: over(fill, style.color, opacity),
            size: parseFloat(style.fontSize),
          });
      }
    }
  }
  visit(document.documentElement, [255, 255, 255], 1, [0, 0, innerWidth, innerHeight]);
  return truth;
}

fs.mkdirSync(out, { recursive: true });
const browser = await chromium.launch({
  executablePath: execFileSync("which", ["chromium"], { encoding: "utf8" }).trim(),
  args: ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"],
});
for (const name of pages) {
  for (const scale of [1, 2]) {
    const page = await browser.newPage({
      viewport: { width: 1440, height: 900 },
      deviceScaleFactor: scale,
      offline: true,
    });
    const [address, bodyClass] = name.split("#");
    await page.goto(`file://${resolve(address)}`);
    if (bodyClass) await page.evaluate((it) => document.body.classList.add(it), bodyClass);
    await page.waitForTimeout(1500);
    const file = join(out, `${name.replace(/\W+/g, "-")}@${scale}`);
    await page.screenshot({ path: `${file}.png`, animations: "disabled" });
    fs.writeFileSync(
      `${file}.json`,
      JSON.stringify({ scale, ...(await page.evaluate(readTruth)) }),
    );
    await page.close();
  }
}
await browser.close();
