// PDFs for tests, from each page's drawing commands.

/** Text at a place, in points from the page's bottom left corner. */
export const write = (text, x = 72, y = 700, size = 12) =>
  `BT /F ${size} Tf ${x} ${y} Td (${text}) Tj ET\n`;

export const BAR_CHART = [80, 160, 120]
  .map((height, index) => `0.86 0.12 0.12 rg ${100 + index * 60} 300 40 ${height} re f 0 g\n`)
  .join("");

const stream = (content, entries = "") =>
  `<< ${entries} /Length ${content.length} >>\nstream\n${content}\nendstream`;

/** `forms` are drawings that a page, or the next form, calls as `/X0 Do`, `/X1 Do` and so on. */
export function pdf(pages, forms = []) {
  const firstPage = 4 + forms.length;
  const kids = pages.map((_, index) => `${firstPage + index * 2} 0 R`).join(" ");
  const named = forms.map((_, index) => `/X${index} ${4 + index} 0 R`).join(" ");
  const font = "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>";
  const objects = [
    "<< /Type /Catalog /Pages 2 0 R >>",
    `<< /Type /Pages /Kids [${kids}] /Count ${pages.length} /MediaBox [0 0 612 792] >>`,
    `<< /Font << /F ${font} >> /XObject << ${named} >> >>`,
    ...forms.map((form) => stream(form, "/Subtype /Form /BBox [0 0 612 792] /Resources 3 0 R")),
    ...pages.flatMap((content, index) => [
      `<< /Type /Page /Parent 2 0 R /Resources 3 0 R /Contents ${firstPage + index * 2 + 1} 0 R >>`,
      stream(content),
    ]),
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
