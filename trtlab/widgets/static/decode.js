// Reads what the kernel sends as bytes, which spares it and Jupyter the checking of a large value.

/** The value that a `Bytes` trait holds as JSON, or null if it is empty. */
export function decode(bytes) {
  if (!bytes?.byteLength) return null;
  return JSON.parse(new TextDecoder().decode(bytes));
}
