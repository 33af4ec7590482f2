// Puts the page together, and draws it again as data arrives.
import {memberSections, sourceSection, tiles} from "./cluster.js";
import {el, having, patch} from "./dom.js";
import {copyCommand} from "./fault.js";
import {feed, read} from "./feed.js";
import {clock} from "./format.js";
import {switchSections} from "./switch.js";
import {taskSection} from "./task.js";

const TICK_MS = 1000;
const OVERVIEW_PACE = {everyMs: 500, overdueMs: 3000, urgent: true};

/**
 * The last snapshot that had the sources.
 * @type {Snapshot | undefined}
 */
let lastKnown;

/**
 * @param {Source[]} sources
 * @returns {Task[]}
 */
function tasksOf(sources) {
  const parts = sources.flatMap(source => source.subtasks.map(subtask => ({...subtask, source})))
    .sort((a, b) => a.source.id.localeCompare(b.source.id));
  return [...new Set(parts.map(part => part.task))].sort()
    .map(name => ({name, parts: parts.filter(part => part.task === name)}));
}

/** @param {Overview | undefined} overview */
function header(overview) {
  const time = overview?.snapshot.time;
  return el("header", having(el("img"), {src: "icon.svg", alt: ""}), el("h1", "Sluice"),
    overview && el("span.note", `${overview.master.name} at ${overview.master.address}`),
    el("span.note.updated", time ? `as of ${clock(time)}` : "waiting for the master"));
}

/**
 * What is left of a snapshot that is out of date: the names, and no state.
 * @param {Snapshot} snapshot
 * @returns {Snapshot}
 */
function withoutStates(snapshot) {
  return {...snapshot, stale: true, sources: snapshot.sources?.map(({id, worker, subtasks}) =>
    ({id, worker, subtasks: subtasks.map(({task}) => ({task, state: "unknown"}))}))};
}

/**
 * The overview as it may be shown now, and the reason if that is not the present.
 * @returns {{overview?: Overview, problem?: string}}
 */
function readOverview() {
  /** @type {{value?: Overview, failure?: string, ageMs: number}} */
  const {value, failure, ageMs} = read("overview", {}, OVERVIEW_PACE);
  if (!value) {
    return {problem: failure};
  }
  const {sources, validMs = 0} = value.snapshot;
  lastKnown = sources ? value.snapshot : lastKnown;
  const problem = failure || value.snapshot.problem ||
    (sources && ageMs >= validMs ? "What the master last said is out of date." : undefined);
  return {overview: problem && lastKnown ? {...value, snapshot: withoutStates(lastKnown)} : value, problem};
}

/**
 * @param {Overview} overview
 * @param {Source[]} sources
 */
function content(overview, sources) {
  const tasks = tasksOf(sources);
  return el("main", tiles(overview.snapshot, tasks),
            switchSections(overview.snapshot),
        el("div", tasks.map(task => taskSection(overview, task)),
    !tasks.length && el("section", el("h2", "There is no task"),
      el("p", "Add a source with ", el("code", "dmctl operate-source create source.yaml"),
        ", and then run ", el("code", "dmctl start-task task.yaml"), "."))),
    sourceSection(overview, sources), memberSections(overview.snapshot),
    el("footer.note", `Sluice ${overview.master.version}. This page changes nothing. `,
      overview.showsValues ? "It shows the values of rows."
        : ["The values of rows are hidden; ", el("code", "dm-master --http-show-values"), " shows them."]));
}

function draw() {
  const page = document.getElementById("page");
  if (!page || document.hidden) {
    return;
  }
  const {overview, problem} = readOverview();
  const banner = having(el("div", problem && el("p.panel.banner.bad", problem)), {role: "status"});
  const sources = overview?.snapshot.sources;
  patch(page, having(el(problem ? "div.stale" : "div", header(overview), banner,
    overview && sources && content(overview, sources)), {id: "page"}));
}

document.addEventListener("click", ({target}) => {
  if (target instanceof HTMLElement && target.matches("button.copy")) {
    copyCommand(target);
  }
});
document.addEventListener("visibilitychange", draw);
feed.addEventListener("change", draw);
setInterval(draw, TICK_MS);
draw();
