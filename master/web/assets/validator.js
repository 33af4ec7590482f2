// A task's validators, and the rows that they have found wrong.
import {badge, el, table} from "./dom.js";
import {commandLine, faultPanel} from "./fault.js";
import {findingCards} from "./finding.js";
import {count, counted, quote} from "./format.js";

/**
 * @param {Validator} validator
 * @param {boolean} observed
 */
function stateBadge(validator, observed) {
  if (!observed) {
    return badge("quiet", "Unknown");
  }
  if (validator.failed) {
    return badge("bad", "Held up by an error");
  }
  return validator.running ? badge("busy", "Running") : badge("quiet", "Stopped");
}

/**
 * @param {Overview} overview
 * @param {string} task
 * @param {Details} details
 * @param {boolean} observed Whether details is up to date.
 */
export function validatorSection(overview, task, {validators, validatorFindings}, observed) {
  const errors = validators.reduce((sum, validator) => sum + validator.errors, 0);
  return validators.length > 0 && el("div.validator",
    el("h3", "Validator", errors > 0 && badge("bad", counted(errors, "wrong row"))),
    table(["Source", "State", "Mode", "#Errors", "Read up to"], validators.map(validator => [
      el("b", validator.source), stateBadge(validator, observed), validator.mode, count(validator.errors),
      el("code", validator.position)])),
    validators.map(validator => [
      validator.error && faultPanel(overview, "bad", `The validator of ${validator.source}`, validator.error),
      validator.notes.map(text => el("p.note", text))]),
    findingCards(overview, validatorFindings),
    errors > 0 && [el("p", "To list them all:"), commandLine(overview, `validation show-error ${quote(task)}`)]);
}
