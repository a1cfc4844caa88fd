// Lays out compact JSON without parsing it, which would round 64-bit integers.

/** A string, an array of numbers, an empty object, or one punctuation mark. */
const TOKEN = /"(?:[^"\\]|\\.)*"|\[[-\d,.e]*\]|\{\}|[[\]{},:]/g;

export function indentJson(text) {
  let depth = 0;
  const newLine = () => `\n${"  ".repeat(depth)}`;
  return text.replace(TOKEN, (token) => {
    if (token === ":") return ": ";
    if (token === ",") return token + newLine();
    if (token === "[" || token === "{") {
      depth += 1;
      return token + newLine();
    }
    if (token === "]" || token === "}") {
      depth -= 1;
      return newLine() + token;
    }
    // An array of numbers stays on one line.
    if (token.startsWith("[")) return token.replaceAll(",", ", ");
    return token;
  });
}
