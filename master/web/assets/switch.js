// The stages of each switchover or switchback.
import {badge, el} from "./dom.js";
import {count, counted} from "./format.js";

const STAGES = ["Preparing", "Checking", "Fencing", "Switching", "Switched"];

/** @param {Switch} state */
function stages({stage}) {
    const reached = STAGES.indexOf(stage);
    if (reached < 0) {
        return badge(stage === "Undone" ? "warn" : "bad", stage);
    }
    const isOver = stage === "Switched";
    return STAGES.map((name, i) =>
        badge(((i < reached || isOver) && "good") || (i === reached && "busy") || "quiet", name));
}

/** @param {Switch} state */
function outcome(state) {
    const outage = state.outageMs ? `The outage was ${count(state.outageMs)} ms. ` : "";
    return `${outage}Verified: ${counted(state.checkedRows, "row")}, and `
        + `${counted(state.verifiedKeys, "key")} that changed afterwards. `
        + (state.nextTask ? `Task ${state.nextTask} keeps the old server current.`
            : "Nothing replicates to the old server.");
}

/** @param {Switch} state */
function describe(state) {
    if (state.failure) {
        return `Not switched: ${state.failure}`;
    }
    return state.stage === "Switched" ? outcome(state) : state.activity;
}

/** @param {Snapshot} snapshot */
export function switchSections({switches = [], stale}) {
    return el("div", switches.map(state => el("section.switch",
        el("h2", `${state.back ? "Switchback" : "Switchover"} of ${state.task}`),
        el("p.names", stale ? badge("warn", "Unknown") : stages(state)),
        !stale && state.notice && el("p.panel.bad", state.notice),
        !stale && el("p.note", describe(state)))));
}
