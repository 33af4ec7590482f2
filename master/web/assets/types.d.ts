// What the master sends. Times are Unix seconds; a field that does not apply is absent.

type Child = Node | string | null | undefined | false | Child[];
type Tone = "good" | "busy" | "warn" | "bad" | "quiet";

// From lib/daemon/vitals.c.

type State = "starting" | "copying" | "replicating" | "synced" | "retrying" | "stalled" | "paused"
  | "failed" | "finished" | "unreachable" | "unknown"; // the last is the page's own

interface Fault {
  text: string;
  hint: string;
}

interface Copy {
  share: number;
  rows: number;
  estimatedRows: number;
  tablesDone: number;
  tables: number;
  secondsLeft?: number;
}

interface Resync {
  table: string;
  reason: string;
  stage: "repairing" | "building" | "built" | "failed";
  share: number;
  rows: number;
  repairedRows: number;
}

interface Subtask {
  task: string;
  state: State;
  error?: Fault;
  throttled?: {reason: string, msg: string, seconds: number};
  lag?: number;
  rows?: number; // copied and applied
  appliedRows?: number;
  rowsPerSecond?: number;
  locks?: number;
  leftOut?: number;
  position?: string;
  warnings?: string[];
  copy?: Copy;
  resyncs?: Resync[]; // the whole task's
  resyncCount?: number;
}

interface Source {
  id: string;
  worker: string;
  subtasks: Subtask[];
  error?: Fault;
  // These are absent if the worker does not answer.
  answers?: boolean;
  relaying?: boolean;
  end?: string;
  relayStage?: string;
  relayPosition?: string;
}

// From master/web. Messages of the API have the fields of proto/master.proto.

interface Snapshot {
  time?: number;
  validMs?: number;
  stale?: boolean; // the page's own
  problem?: string;
  leader?: string;
  masters?: {name: string, alive: boolean, clientURLs: string[]}[];
  workers?: {name: string, addr: string, stage: string, source: string}[];
      sources?: Source[];
    switches?: Switch[];
}

interface Switch {
    task: string;
    back: boolean;
    stage: string;
    activity: string;
    failure: string;
    notice: string;
    nextTask: string;
    outageMs: number;
    checkedRows: number;
    verifiedKeys: number;
}

type TrendPoint = [time: number, lag: number | null, rowsPerSecond: number | null];

interface Overview {
  master: {name: string, address: string, version: string};
  time: number;
  showsValues: boolean;
  tls: boolean;
  insecure: boolean;
  snapshot: Snapshot;
  trends: {task: string, points: TrendPoint[]}[];
}

interface Operator {
  source: string;
  id: string;
  op: string;
  binlogPos: string;
  sqlPattern: string;
  sqls: string[];
  sharding: boolean;
}

interface ShardLock {
  ID: string;
  mode: string;
  DDLs: string[];
  queuedDDLs: string[];
  synced: string[];
  unsynced: string[];
  awaitedTables: string[];
  awaitedSeconds: string;
  waitsFor: string;
}

interface Validator {
  source: string;
  mode: string;
  running: boolean;
  failed: boolean;
  errors: number;
  position: string;
  notes: string[];
  error?: Fault;
}

interface Details {
  validators: Validator[];
  validatorFindings: Finding[];
  operators: Operator[];
  locks: ShardLock[];
  problems: string[];
}

interface Counts {
  rows: number;
  missing: number;
  extra: number;
  different: number;
  undecided: number;
  repaired: number;
}

interface TableCounts extends Counts {
  target: string;
  failed?: boolean;
}

// Only a finished check has what follows progress.
interface CheckSummary {
  id: number;
  state: "running" | "finished" | "stopped";
  started: string;
  quick: boolean;
  progress?: {phase?: string, obstacle?: string, busy?: string, throttled?: string, rows?: number,
    estimatedRows?: number, tablesDone?: number, tables?: number};
  standing?: boolean; // no later check has taken the place of its result
  consistent: boolean;
  msg: string;
  tables: number;
  byTable: TableCounts[];
}

type Value = string | null;

interface Finding {
  id?: string; // of a validator's error
  target: string;
  kind: string;
  rows: number;
  sources: string[];
  key: [name: string, value: Value][];
  columns: [name: string, source: Value, target: Value][];
  cause?: string;
  unrepairable?: string;
  repaired?: boolean;
}

interface CheckReport {
  warnings: string[];
  faults: {target: string, texts: string[]}[];
  findings: Finding[];
  stored: number;
}

// The page's own.

interface Pace {
  everyMs: number;
  overdueMs: number;
  urgent?: boolean; // it waits for no other request
}

interface Part extends Subtask {
  source: Source;
}

interface Task {
  name: string;
  parts: Part[];
}
