// The cluster as a whole: the figures at the top, and sources, workers and masters.
import {badge, el, table} from "./dom.js";
import {faultPanel} from "./fault.js";
import {count, duration} from "./format.js";
import {goesWell} from "./task.js";

/**
 * @param {string} title
 * @param {string} figure
 * @param {boolean} alarming
 */
function tile(title, figure, alarming) {
  return el(alarming ? "div.tile.bad" : "div.tile", el("span.note", title), el("strong", figure));
}

/**
 * @template T
 * @param {T[]} all
 * @param {(one: T) => boolean | undefined} isWell
 * @returns {[figure: string, alarming: boolean]}
 */
function share(all, isWell) {
  return [`${all.filter(isWell).length} of ${all.length}`, !all.every(isWell)];
}

/**
 * @param {Snapshot} snapshot
 * @param {Task[]} tasks
 */
export function tiles(snapshot, tasks) {
  const parts = tasks.flatMap(task => task.parts);
  const lags = parts.flatMap(part => part.lag ?? []);
  const greatest = lags.length ? Math.max(...lags) : undefined;
  const unobserved = parts.some(part => part.lag === undefined && !["copying", "finished"].includes(part.state));
  /** @type {[title: string, figure: string, alarming: boolean][]} */
  const figures = [
    ["Tasks going well", ...share(tasks, goesWell)],
    ["Greatest lag", unobserved && !greatest ? "Unknown" : duration(greatest), false],
    ["Rows per second", count(parts.reduce((sum, part) => sum + (part.rowsPerSecond || 0), 0)), false],
    ["Sources answering", ...share(snapshot.sources || [], source => source.answers)],
    ["Workers online", ...share(snapshot.workers || [], worker => worker.stage !== "offline")]];
  return el("div.tiles", figures.map(([title, figure, alarming]) =>
    (snapshot.stale ? tile(title, "Unknown", true) : tile(title, figure, alarming))));
}

/** @param {Source} source */
function relayBadge(source) {
  if (!source.relayStage) {
    return badge("bad", "Unknown");
  }
  if (source.error) {
    return source.relayStage === "Running" ? badge("warn", "Retrying") : badge("bad", "Stopped by an error");
  }
  return badge((source.relaying && "good") || (source.relayStage === "Paused" && "warn") || "quiet", source.relayStage);
}

/**
 * @param {Overview} overview
 * @param {Source[]} sources
 */
export function sourceSection(overview, sources) {
  /** @param {string} address */
  const nameOf = address =>
    overview.snapshot.workers?.find(worker => worker.addr === address)?.name || address;
  return el("section.sources", el("h2", "Sources"),
    table(["Source", "Worker", "Relay", "Fetched up to", "Binlog ends at"], sources.map(source => [
      el("b", source.id), nameOf(source.worker), relayBadge(source),
      el("code", source.relayPosition), el("code", source.end)])),
    sources.map(source => source.error && faultPanel(overview, "warn", source.id, source.error)));
}

/** @param {Snapshot} snapshot */
export function memberSections({workers = [], masters = [], leader, stale}) {
  const unknown = () => stale && badge("warn", "Unknown");
  return el("div.members",
    el("section.workers", el("h2", "Workers"),
      table(["Name", "Address", "State", "Sources"], workers.map(worker => [
        el("b", worker.name), el("code", worker.addr),
        unknown() || (worker.stage === "offline" ? badge("bad", "Offline") : badge("good", "Online")),
        worker.source.replaceAll(",", ", ")]))),
    el("section.masters", el("h2", "Masters"),
      table(["Name", "Address", "State"], masters.map(master => [
        el("b", master.name), el("code", master.clientURLs[0]),
        unknown() || (master.alive ? badge("good", master.name === leader ? "Leader" : "Follower")
          : badge("bad", "Offline"))]))));
}
