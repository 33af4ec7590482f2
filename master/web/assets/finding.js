// What one check found: the source's and the target's values, side by side.
import {badge, el, table} from "./dom.js";
import {count, counted} from "./format.js";
import {differenceNote, valueCell, visible} from "./value.js";

const OPEN_FINDINGS = 4;
/** @type {Record<string, Tone | undefined>} */
const TONES = {filtered: "quiet", undecided: "warn"};

/**
 * @param {Overview} overview
 * @param {Finding} finding
 */
function sides(overview, finding) {
  const absent = () => el("span.note", "no row");
  const compares = overview.showsValues && finding.kind === "different";
  return finding.columns.length > 0 && table(["Column", "Source", "Target"],
    finding.columns.map(([name, source, target]) => {
      const note = compares && differenceNote(source, target);
      return [el("code", name), finding.kind === "extra" ? absent() : valueCell(source),
        [finding.kind === "missing" ? absent() : valueCell(target), note && el("div.note", note)]];
    }));
}

/**
 * @param {Overview} overview
 * @param {Finding} finding
 */
function card(overview, finding) {
  const tone = finding.repaired ? "busy" : TONES[finding.kind] || "bad";
  const kind = `${finding.kind}${finding.rows > 1 ? ` ${count(finding.rows)} times` : ""}`;
  return el(`div.finding.${tone}`,
    el("p.names", badge(tone, finding.repaired ? `${kind}, repaired` : kind), el("code", finding.target),
      finding.key.map(([name, value]) => el("code.name.quiet", `${name} = `, visible(value ?? "NULL"))),
      finding.id && el("span", `error ${finding.id}`)),
    sides(overview, finding),
    finding.sources.length > 1 && el("p", el("b", "In: "), finding.sources.join(", ")),
    finding.cause && el("p.cause", el("b", "Likely cause: "), finding.cause),
    finding.unrepairable && el("p", el("b", "No repair: "), finding.unrepairable));
}

/**
 * @param {Overview} overview
 * @param {Finding[]} findings
 */
export function findingCards(overview, findings) {
  const cards = findings.map(finding => card(overview, finding));
  return [el("div.findings", cards.slice(0, OPEN_FINDINGS)),
    cards.length > OPEN_FINDINGS && el("details", el("summary", counted(cards.length - OPEN_FINDINGS, "more finding")),
      el("div.findings", cards.slice(OPEN_FINDINGS)))];
}

/**
 * @param {Overview} overview
 * @param {CheckReport} report
 * @param {number} id
 */
export function findingList(overview, {faults, findings, stored}, id) {
  return [
    faults.map(fault => el("div.panel.bad", el("h3", el("code", fault.target), el("span.note", `check ${id}`)),
      fault.texts.map(text => el("p", text)))),
    findings.length > 0 && el("h3", `Findings of check ${id}`,
      stored > findings.length && el("span.note", `${findings.length} of the ${count(stored)} in its reply`)),
    findingCards(overview, findings)];
}
