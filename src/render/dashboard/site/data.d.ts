// What the Rust half of the dashboard writes under data/. Times are Unix seconds, and a percentage is
// positive when worse.

type Unit = "s" | "B" | "1/s" | "B/s" | "FLOP/s" | "ratio" | "count";
type Status = "worse" | "red" | "missing" | "noisy" | "better" | "steady" | "new" | "tracked" | "retired";

/** A list that was cut short for the first view. */
interface Capped<T> {
  shown: T[];
  total: number;
}

interface Overview {
  generated: number;
  recent_nightlies: number;
  noisy_pct: number;
  commit_url: string | null;
  devices: Device[];
}

interface Device {
  name: string;
  runs: number;
  metrics: number;
  last_run: number | null;
  stale: boolean;
  worse: number;
  changes: Capped<Headline<Change>>;
  /** By threshold. */
  noisy: Capped<Headline<number>>;
  proposals: Capped<[name: string, Proposal]>;
  verdicts: [verdict: string, count: number][];
  broken: Capped<[name: string, reason: string]>;
  cases: Capped<[name: string, Status]>;
}

interface Headline<T> {
  name: string;
  unit: Unit;
  recent: number[];
  detail: T;
}

interface Change {
  kind: "step" | "drift";
  /** The run before it, and the run that completed it. */
  from: number;
  to: number;
  commits: [string | null, string | null];
  before: number;
  after: number;
  pct: number;
  together: number;
  standing: "open" | "acknowledged" | "recovered" | "machine" | "ungated" | "old" | "improved";
  /** Why it is acknowledged. */
  reason: string | null;
  /** What the nightly found by bisecting. */
  culprit: string | null;
}

interface Proposal {
  time: number;
  commit: string | null;
  value: number;
  baseline: number | null;
  limit: number | null;
  pct: number | null;
  verdict: string;
  interval: { low: number; high: number; meaning: string } | null;
  explanation: string | null;
  /** Its path within the site. */
  flame_graph: string | null;
}

/** One metric on one device. */
interface Entry {
  device: string;
  name: string;
  case: string;
  unit: Unit;
  better: "lower" | "higher";
  status: Status;
  latest: number | null;
  spread: [number, number] | null;
  threshold_pct: number | null;
  change_pct: number | null;
  parent: string | null;
  partial: boolean;
  proposal: Proposal | null;
  runs_file: string;
  points_file: string;
}

interface Runs {
  time: number[];
  commit: (string | null)[];
  excluded: (string | null)[];
  /** Indices into `setups`. */
  setup: number[];
  setups: [string, string][][];
}

interface Points {
  /** Indices into `Runs`. */
  run: number[];
  value: number[];
  baseline: (number | null)[];
  limit: (number | null)[];
  /** Indices of the points that were red. */
  red: number[];
  changes: Change[];
  /** Where the values come from ratios to an anchor: one for each point, and the values as measured. */
  anchored?: { ratios: (Ratio | null)[]; plain: [run: number, value: number][] };
}

interface Ratio {
  anchor: string;
  ratio: number;
  /** On the scale of the point's value. */
  interval: [number, number];
}

/** A series' point joined with its run. */
interface Point {
  time: number;
  value: number;
  baseline: number | null;
  limit: number | null;
  red: boolean;
  commit: string | null;
  excluded: string | null;
  setup: [string, string][];
  proposal?: Proposal;
  ratio?: Ratio | null;
}

interface Swatch {
  label: string;
  /** Draws itself in a 24 by 14 box. */
  paint: (ctx: CanvasRenderingContext2D) => void;
}

/** Metrics whose names differ only in the values of their axes. */
interface Sweep {
  title: string;
  device: string;
  members: { entry: Entry; at: Map<string, string> }[];
}

/** One value of the axis that a sweep chart compares, across the axis that it runs along. */
interface SweepGroup {
  label: string;
  cells: ({ entry: Entry; value: number; low: number; high: number } | null)[];
}

interface Breakdown {
  title: string;
  device: string;
  whole: Entry | null;
  parts: Entry[];
}

type Child = Node | string | null | false | undefined;

type Plot = import("uplot");
type PlotOptions = import("uplot").Options;
type PlotData = import("uplot").AlignedData;
type PlotAxis = import("uplot").Axis;
