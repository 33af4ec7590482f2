// An error, with the commands that get past it.
import {el, having} from "./dom.js";
import {quote} from "./format.js";

// In a hint, a command has a line of its own. A quoted word may hold a new line.
// Commands that a sentence may also start with count only after a line that ends with a colon.
const VERB = "(?:sql|binlog|resume|start|unlock|break|shard)[ -]|(?<=:\\n)(?:[a-z]+-[a-z-]+|validation|cutover) ";
const COMMAND = new RegExp(`^((?:${VERB})(?:[^'\\\\\\n]|\\\\.|'[^']*')+)$`, "mu");

/**
 * @param {Overview} overview
 * @param {string} command
 */
export function commandLine(overview, command) {
  const flags = `--master-addr ${quote(overview.master.address)}${overview.insecure ? " --insecure" : ""}`;
  return el("div.command", el("code", el("span.program", `dmctl ${flags} `), command),
    having(el("button.copy", "Copy"), {type: "button"}));
}

/** @param {HTMLElement} button One of commandLine's. */
export async function copyCommand(button) {
  const code = button.previousElementSibling;
  window.getSelection()?.selectAllChildren(code || button);
  // Without TLS, a browser gives its clipboard only to loopback.
  const copied = navigator.clipboard
    ? await navigator.clipboard.writeText(code?.textContent || "").then(() => true, () => false)
    : document.execCommand("copy");
  button.replaceChildren(copied ? "Copied" : "Press Ctrl-C");
}

/**
 * Its paragraphs, and a commandLine for each command.
 * @param {Overview} overview
 * @param {string} text
 */
export function withCommands(overview, text) {
  return text.split(COMMAND).map(piece => piece.trim())
    .map((piece, i) => (i % 2 ? commandLine(overview, piece) : piece && el("p", piece)));
}

/**
 * @param {Overview} overview
 * @param {Tone} tone
 * @param {string} title
 * @param {Fault} fault
 * @param {string} [fallback] A command to offer if the hint has none.
 */
export function faultPanel(overview, tone, title, fault, fallback) {
  const hint = COMMAND.test(fault.hint) || !fallback ? fault.hint
    : `${fault.hint && `To fix the cause, ${fault.hint}.\n`}To try again:\n${fallback}`;
  return el(`div.panel.fault.${tone}`, el("h3", title), el("pre", fault.text), withCommands(overview, hint),
    overview.tls && COMMAND.test(hint) && el("p.note", "Add your --ssl-ca, --ssl-cert and --ssl-key."));
}
