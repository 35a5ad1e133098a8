// PDFs for tests, from each page's drawing commands.

/** Text at a place, in points from the page's bottom left corner. */
export const write = (text, x = 72, y = 700, size = 12) =>
  `BT /F ${size} Tf ${x} ${y} Td (${text}) Tj ET\n`;

export const BAR_CHART = [80, 160, 120]
  .map((height, index) => `0.86 0.12 0.12 rg ${100 + index * 60} 300 40 ${height} re f 0 g\n`)
  .join("");

/** An opaque grey picture. */
export const picture = (x, y, width, height) =>
  `q ${width} 0 0 ${height} ${x} ${y} cm BI /W 1 /H 1 /BPC 8 /CS /G /F /AHx ID c0> EI Q\n`;

/** In a font that is not embedded. */
export const writeChinese = (text) =>
  `BT /C 14 Tf 72 700 Td <${Buffer.from(text, "utf16le").swap16().toString("hex")}> Tj ET\n`;

const CHINESE_FONT = `<< /Type /Font /Subtype /Type0 /BaseFont /STSong-Light /Encoding /UniGB-UCS2-H
  /DescendantFonts [<< /Type /Font /Subtype /CIDFontType0 /BaseFont /STSong-Light
  /CIDSystemInfo << /Registry (Adobe) /Ordering (GB1) /Supplement 0 >> >>] >>`;

const stream = (content, entries = "") =>
  `<< ${entries} /Length ${content.length} >>\nstream\n${content}\nendstream`;

/**
 * A page is its commands, or a list of them and the entries of each annotation. `forms` are drawings
 * that a page, or the next form, calls as `/X0 Do`, `/X1 Do` and so on; the first is object 4.
 */
export function pdf(pages, forms = []) {
  const firstPage = 4 + forms.length;
  const kids = pages.map((_, index) => `${firstPage + index * 2} 0 R`).join(" ");
  const named = forms.map((_, index) => `/X${index} ${4 + index} 0 R`).join(" ");
  const encoding = "<< /BaseEncoding /WinAnsiEncoding /Differences [31 /fi] >>";
  const font = `<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding ${encoding} >>`;
  const objects = [
    "<< /Type /Catalog /Pages 2 0 R >>",
    `<< /Type /Pages /Kids [${kids}] /Count ${pages.length} /MediaBox [0 0 612 792] >>`,
    `<< /Font << /F ${font} /C ${CHINESE_FONT} >> /XObject << ${named} >> >>`,
    ...forms.map((form) => stream(form, "/Subtype /Form /BBox [0 0 612 792] /Resources 3 0 R")),
    ...pages.flatMap((page, index) => {
      const [content, ...annotations] = [page].flat();
      const listed = annotations.map((entries) => `<< ${entries} >>`).join(" ");
      const contents = `/Contents ${firstPage + index * 2 + 1} 0 R /Annots [${listed}]`;
      return [`<< /Type /Page /Parent 2 0 R /Resources 3 0 R ${contents} >>`, stream(content)];
    }),
  ];
  let file = "%PDF-1.4\n";
  let table = `xref\n0 ${objects.length + 1}\n0000000000 65535 f \n`;
  objects.forEach((object, index) => {
    table += `${String(file.length).padStart(10, "0")} 00000 n \n`;
    file += `${index + 1} 0 obj\n${object}\nendobj\n`;
  });
  const trailer = `trailer\n<< /Size ${objects.length + 1} /Root 1 0 R >>\nstartxref\n${file.length}`;
  return Buffer.from(`${file}${table}${trailer}\n%%EOF\n`, "latin1");
}

/** Each page says its number, as in `Sheet3.` */
export const numberedPdf = (count) =>
  pdf(Array.from({ length: count }, (_, index) => write(`Sheet${index + 1}.`)));
