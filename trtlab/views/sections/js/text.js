// Numbers as people read them, by the rules of views/numbers.py, and CSV. What is not known is a dash.

const MISSING = "-";
const isKnown = (value) => value !== null && value !== undefined;
const whole = (value) => (isKnown(value) ? value.toLocaleString("en-US") : MISSING);
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
// As trtexec spells dims, for files; and for reading, with ? for a dim that depends on the shape.
const dimsText = (dims) => (dims ? dims.join("x") || "scalar" : null);
const readableDims = (text) => text?.replaceAll("-1", "?").replaceAll("x", "×") ?? MISSING;
const BYTE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB"];

// Python rounds an exact tie to the even digit, and the same figure must read the same in both.
function fixed(value, decimals, useGrouping = false) {
  const isTie = Math.abs(value * 2 ** (decimals + 1)) % 2 === 1;
  const rounded = isTie ? (2 * Math.round((value * 10 ** decimals) / 2)) / 10 ** decimals : value;
  const text = rounded.toFixed(decimals);
  return useGrouping ? text.replace(/\d+/, (digits) => whole(Number(digits))) : text;
}

function number(value) {
  if (!Number.isFinite(value)) return MISSING;
  if (value === 0) return "0";
  const decimals = 2 - Number(value.toExponential(2).split("e")[1]);
  return fixed(value, Math.min(Math.max(decimals, 0), 6), true);
}

function size(count) {
  if (!isKnown(count)) return MISSING;
  const power = [1, 2, 3, 4].filter((step) => Math.abs(count) >= 1024 ** step).length;
  const value = count / 1024 ** power;
  return `${fixed(value, power === 0 || Math.abs(value) >= 100 ? 0 : Math.abs(value) >= 10 ? 1 : 2)} ${BYTE_UNITS[power]}`;
}

function percent(share) {
  if (!isKnown(share)) return MISSING;
  return share > 0 && share < 0.0005 ? "<0.1%" : `${fixed(share * 100, 1)}%`;
}

// A spreadsheet would run text that starts like a formula, so such text gets a leading apostrophe.
function csvCell(value) {
  if (typeof value !== "string") return isKnown(value) ? String(value) : "";
  return `"${(/^\s*[=+\-@]/.test(value) ? `'${value}` : value).replaceAll('"', '""')}"`;
}

const csvText = (rows) => rows.map((row) => `${row.map(csvCell).join(",")}\r\n`).join("");

// Lays out compact JSON without parsing it, which would round 64-bit integers.
function indentJson(text) {
  let depth = 0;
  const newLine = (step) => `\n${"  ".repeat((depth += step))}`;
  return text.replace(/"(?:[^"\\]|\\.)*"|\[[-\d,.e]*\]|\{\}|[[\]{},:]/g, (token) => {
    if (token.length > 1) return token[0] === "[" ? token.replaceAll(",", ", ") : token;
    if (token === ":") return ": ";
    if (token === ",") return token + newLine(0);
    return "[{".includes(token) ? token + newLine(1) : newLine(-1) + token;
  });
}
