// The master's data. The page reads what it needs as it draws; what is too old is fetched again,
// one request at a time for each URL, so that a slow task holds up no other.

const TIMEOUT_MS = 30000;
// A browser opens six connections to a host. Those that wait for a target must leave some free.
const MAX_QUEUED_REQUESTS = 4;

/**
 * Times are by Date.now(), which also runs while the machine sleeps.
 * @typedef {{value?: unknown, failure?: string, answered: number, asked?: number}} Entry
 */

/** @type {Map<string, Entry>} */
const entries = new Map();
/** @type {(() => Promise<void>)[]} */
const queue = [];
let running = 0;

/** Fires "change" when something has arrived. */
export const feed = new EventTarget();

/**
 * @param {string} url
 * @returns {Promise<{value?: unknown, failure?: string}>}
 */
async function request(url) {
  const timeout = new AbortController();
  setTimeout(() => timeout.abort(), TIMEOUT_MS);
  try {
    const reply = await fetch(url, {signal: timeout.signal});
    return reply.ok ? {value: await reply.json(), failure: undefined} : {failure: await reply.text()};
  } catch (error) {
    return {failure: "The master does not answer."};
  }
}

async function drain() {
  running++;
  for (let next = queue.shift(); next; next = queue.shift()) {
    await next();
  }
  running--;
}

/** @param {number} time */
function since(time) {
  return Math.abs(Date.now() - time);
}

/**
 * The latest value, which outlasts a failure. A request that is overdue counts as a failure.
 * @param {string} name
 * @param {Record<string, string>} query
 * @param {Pace} pace
 * @returns {{value?: any, failure?: string, ageMs: number}}
 */
export function read(name, query, pace) {
  const url = `data/${name}?${new URLSearchParams(query)}`;
  const entry = entries.get(url) || {answered: 0};
  entries.set(url, entry);
  if (!entry.asked && since(entry.answered) >= pace.everyMs) {
    entry.asked = Date.now();
    const renew = async () => {
      Object.assign(entry, await request(url), {answered: Date.now(), asked: undefined});
      feed.dispatchEvent(new Event("change"));
    };
    if (pace.urgent) {
      renew();
    } else if (queue.push(renew) && running < MAX_QUEUED_REQUESTS) {
      drain();
    }
  }
  const overdue = entry.asked && since(entry.asked) >= pace.overdueMs;
  const silence = pace.urgent ? "The master does not answer." : "The answer is overdue.";
  return {value: entry.value, failure: entry.failure || (overdue ? silence : undefined), ageMs: since(entry.answered)};
}
