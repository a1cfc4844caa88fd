// Saving rows as a CSV file.

import { html } from "./dom.js";
import { isKnown } from "./text.js";

const FORMULA_START = /^\s*[=+\-@]/;
/** Excel reads a file as UTF-8 only if it starts with this. */
const BYTE_ORDER_MARK = "\ufeff";

function csvCell(value) {
  if (!isKnown(value)) return "";
  if (typeof value !== "string") return String(value);
  // A spreadsheet would run text that starts like a formula, so such text gets a leading apostrophe.
  const text = FORMULA_START.test(value) ? `'${value}` : value;
  return `"${text.replaceAll('"', '""')}"`;
}

/** Save rows, the first of which has the headings. The file is named after the study and the table. */
export function downloadCsv(studyName, tableName, rows) {
  const stem = studyName.replace(/\.\w+$/, "").replace(/[^\w.-]+/g, "_");
  const lines = rows.map((row) => `${row.map(csvCell).join(",")}\r\n`);
  const file = new Blob([BYTE_ORDER_MARK, lines.join("")], { type: "text/csv;charset=utf-8" });
  const href = URL.createObjectURL(file);
  html("a", { href, download: `${stem}-${tableName}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
