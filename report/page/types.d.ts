// The data that report/ gives the page, and as much of dygraphs as the page uses.

type Members = Record<string, any>;

interface Run {
  run_id: number;
  scenario: string;
  world: string;
  policy: string;
  params: string;
  seed: string;
  status: string;
  label: string | null;
  error: string | null;
  started_at: string;
  duration_s: number | null;
  warmup_s: number;
  speed: number | null;
  sweep_id: number | null;
  /** Of time 0, in seconds since 1970. */
  date_s: number | null;
  /** Its status is still 'running'. */
  killed: boolean;
  summary: Record<string, number | undefined>;
  warnings: { kind: string; message: string }[];
  expectations: { name: string; passed: number; place: string; text: string }[];
}

interface Rank {
  candidate: string;
  remark: string;
  rank: number;
  mean: number | null;
  margin: number | null;
  gap: number | null;
  gap_margin: number | null;
  cost: number | null;
  cost_margin: number | null;
  objective: number | null;
  objective_margin: number | null;
  tuples_lost: number | null;
  tuples_shed: number | null;
  tuples_replayed: number | null;
  runs: number;
  failed: number;
  unmet: number;
  within_bounds: number;
  pareto: number;
}

interface Ranking {
  stage: string;
  trace: string | null;
  figure: string;
  cost_figure: string;
  objective_figure: string;
  varies_over: string;
  verdict: string;
  bounds: string;
  runs_missing: number;
  standings: Rank[];
}

/** The first ranking is over all traces. */
interface RunGroup {
  scenario: string;
  world: string;
  sweep_id: number | null;
  newest_id: number;
  rankings: Ranking[];
  /** Unless it is a sweep's. */
  run_ids?: number[];
}

interface TuneEntry {
  policy: string;
  cost: number;
  outside: number;
  run_id: number | null;
}

/** As `tune --json` prints it, and more. */
interface TuneAnswer {
  name: string;
  scenario: string;
  verdict: 'saves' | 'mends' | 'as_good' | 'unmet';
  cost_figure: string;
  objective_s: number;
  keep: number;
  searched_s: number;
  judged: { from_s: number; to_s: number };
  today: TuneEntry;
  best: TuneEntry;
  best_keeps: boolean;
  hindsight: TuneEntry | null;
  hindsight_omission: string | null;
  /** Of equal parts of the time that was judged. */
  part_costs: Record<string, number[]>;
  lower_bound: number | null;
  saving: number;
  saving_margin: number | null;
  limit: string | null;
  changes: { name: string; from: string; to: string }[];
  patch_text: string | null;
  earlier_outside: number;
  stresses: Record<string, number | null>;
  hardest: {
    from_s: number;
    to_s: number;
    flow_outside_s: number;
    tuple_outside_s: number;
    agrees: boolean;
  } | null;
  hardest_omission: string | null;
  settled: boolean;
  warnings: string[];
}

interface Tuning {
  today_id: number;
  best_id: number;
  detail: TuneAnswer;
}

interface Decision {
  time_s: number;
  action: string;
  cause: string;
  reason: string;
  numbers: string;
}

interface Curve {
  operator: string;
  name: string;
  error: number | null;
  noise: number | null;
  start_s: number;
  step_s: number;
  value: (number | null)[];
  reference: (number | null)[];
}

interface FigureError {
  value: number | null;
  reference: number | null;
  error: number | null;
  min: number | null;
  max: number | null;
  within_noise: boolean;
}

interface Comparison {
  run_id: number;
  reference_ids: number[];
  figures: Record<string, FigureError>;
  metrics: Curve[];
  decisions: number;
  reference_decisions: number;
  same_decisions: number;
  first_difference: { run: Decision | null; reference: Decision | null; inputs: Curve[] } | null;
}

/** Values are separated by commas, one for each step of its timeline. */
interface Line {
  site: string;
  job: string | null;
  operator: string;
  name: string;
  replica: number;
  counter: number;
  mean: string;
  peak?: string;
}

interface Timeline {
  step_s: number;
  lines: Line[];
}

interface Action {
  seq: number;
  time_s: number;
  site: string;
  kind: string;
  subject: string | null;
  outcome: string;
  ended_s: number | null;
  detail: Members;
  cause_kind: string | null;
  cause_subject: string | null;
  cause_epoch: number | null;
  cause_detail: Members | null;
}

interface Fault {
  time_s: number;
  site: string;
  kind: string;
  subject: string | null;
  duration_s: number | null;
  detail: Members | null;
}

interface Hold {
  time_s: number;
  site: string;
  subject: string | null;
  detail: Members | null;
}

/** Of a PE, or of a host if it has no job. */
interface Span {
  time_s: number;
  until_s: number;
  site: string;
  job: string | null;
  pe: string | null;
  replica: number | null;
  host: string | null;
  state: string;
}

interface Operator {
  site: string;
  job: string;
  application: string;
  operator: string;
  kind: string;
  pe: string;
}

/** Left, top, right and bottom. */
type Frame = number[];

/** Nodes are in the order of the graph's operators, and may be fewer. */
interface Layout {
  frame: Frame;
  boxes: { kind: string; name: string; site: string; job: string; frame: Frame }[];
  nodes: Frame[];
  edges: { from: number; to: number; curve: number[] }[];
}

interface Federation {
  answer_count: number;
  refusal_count: number;
  most_rows: number;
  step_s: number;
  flows: { site: string; to_site: string; step: number; bytes: number }[];
  links: Members[];
  answers: Members[];
  charges: Members[];
  balances: Members[];
  events: Members[];
}

interface Detail {
  run_id: number;
  action_count: number;
  fault_count: number;
  hold_count: number;
  operators: Timeline;
  replicas: Timeline;
  actions: Action[];
  faults: Fault[];
  holds: Hold[];
  span_step_s: number;
  spans: Span[];
  graph: { operators: Operator[]; composite: Layout | null; pe: Layout | null };
  federation?: Federation;
}

interface Results {
  version: string;
  database: string;
  run_count: number;
  live: boolean;
  figures: Record<string, string>;
  worlds: Record<string, string>;
  runs: Run[];
  /** Newest first. */
  tunings: Tuning[];
  groups: RunGroup[];
  comparisons: Comparison[];
  details: Detail[];
}

declare class Dygraph {
  static defaultInteractionModel: Members;
  static numericLinearTicks: Function;
  constructor(element: HTMLElement, rows: (number | null)[][], options: Members);
  updateOptions(options: Members): void;
  getArea(): { x: number; y: number; w: number; h: number };
  toDomXCoord(x: number): number;
  toDomYCoord(y: number): number;
  toDataXCoord(x: number): number;
  xAxisRange(): number[];
  yAxisRange(): number[];
  resize(): void;
  destroy(): void;
}

declare class DecompressionStream extends TransformStream {
  constructor(format: string);
}
