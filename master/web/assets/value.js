// A row's values, drawn so that two that differ never look alike.
import {el} from "./dom.js";

// Spaces at either end or in a run, and all else that leaves no mark.
const INVISIBLE = /(^ +| +$| {2,}|(?! )[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800])/u;
/** @type {Record<string, string | undefined>} */
const SIGNS = {" ": "␣", "\t": "\\t", "\n": "\\n", "\r": "\\r", "\0": "\\0"};
const PLAIN = /^[!-~]$/u;

/** @param {string} character */
function codeOf(character) {
  return `U+${character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}`;
}

/** @param {string} text */
export function visible(text) {
  return text.split(INVISIBLE).map((piece, i) =>
    (i % 2 ? el("span.sign", [...piece].map(one => SIGNS[one] || `‹${codeOf(one)}›`)) : piece));
}

/** @param {Value} value */
export function valueCell(value) {
  return value === null ? el("span.note", "NULL") : el("code.value", visible(value));
}

/**
 * Says how two values differ, unless that is plain to see. Letters of two alphabets can look the
 * same, as can one accented letter and a letter with a separate accent.
 * @param {Value} source
 * @param {Value} target
 */
export function differenceNote(source, target) {
  if (source === null || target === null) {
    return (source ?? target) === "NULL" && `The ${source ? "source" : "target"} has the text "NULL", not NULL.`;
  }
  if (source === target) {
    return "They print alike, and differ in their bytes or types.";
  }
  const [ours, theirs] = [[...source], [...target]];
  const found = ours.findIndex((one, i) => one !== theirs[i]);
  const at = found < 0 ? ours.length : found;
  const pair = [ours[at], theirs[at]];
  const [was, is] = pair.map(one => (one === undefined ? "nothing" : codeOf(one)));
  return pair.some(one => one !== undefined && !PLAIN.test(one)) &&
    `At the first difference, the source has ${was} and the target ${is}.`;
}
