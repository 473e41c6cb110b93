// The results, what the reader has chosen to see of them, and look-ups in both.

/** @type {Results} */
let everything;

/** @type {Results} The part of everything that is about the scenario in view. */
let results;

/** Kept apart from the elements, which are made anew for every change. */
const view = {
  /** @type {string | null} null for that of the newest run */
  scenario: null,
  /** @type {number[] | null} the runs on the timeline; null until the reader chooses */
  runs: null,
  /** @type {number[] | null} the timeline's window, in seconds; null for all of it */
  window: null,
  /** @type {string[]} */
  addedMetrics: [],
  /** @type {string[]} */
  removedMetrics: [],
  operator: '',
  showsHolds: true,
  /** @type {string | null} the key of an action or a fault */
  mark: null,
  /** @type {number | null} */
  graphRun: null,
  /** @type {number | null} */
  graphTime_s: null,
  graphByPe: false,
  /** @type {Record<string, number>} the choices in lists, and the tables' pages */
  places: {},
};

/** @type {(() => void)[]} What has to wait until the elements are in the page. */
let onceShown = [];

/** @param {number} id */
function runOf(id) {
  return /** @type {Run} */ (everything.runs.find((run) => run.run_id === id));
}

/** @param {string} world */
function worldName(world) {
  return results.worlds[world] ?? world;
}

/**
 * "#2 ds2 target=0.7 (real)".
 * @param {number} id
 */
function runName(id) {
  const run = runOf(id);
  const mixed = results.runs.some((other) => other.world !== run.world);
  const name =
    ((tuningOf(run) || run.sweep_id != null) && run.label) || words(run.policy, run.params);
  return words(`#${id}`, name, mixed && `(${worldName(run.world)})`);
}

/** @param {Detail} detail */
function durationOf(detail) {
  return runOf(detail.run_id).duration_s ?? 0;
}

/**
 * The date of time 0, if these runs have the same.
 * @param {number[]} ids
 */
function originOf(...ids) {
  const origins = distinct(ids.map((id) => runOf(id).date_s));
  return origins.length === 1 ? origins[0] : null;
}

/** @param {Detail} detail @param {number} time_s */
function momentIn(detail, time_s) {
  return moment(time_s, originOf(detail.run_id));
}

/**
 * The colour's variable. A run keeps it whichever others are shown.
 * @param {Detail} detail
 */
function inkOf(detail) {
  return `series-${results.details.indexOf(detail)}`;
}

/**
 * A list of the reader's, by its place.
 * @template T @param {string} id @param {T[]} items
 */
function chosen(id, items) {
  return items[view.places[id] ?? 0] ?? items[0];
}

/** @param {string} id @param {string} label @param {string[]} texts */
function placeChooser(id, label, texts) {
  const place = (view.places[id] ?? 0) < texts.length ? (view.places[id] ?? 0) : 0;
  return chooser(id, label, texts, place, (index) => (view.places[id] = index));
}

/** @type {WeakMap<Line, {mean: number[], peak: number[] | null}>} */
const parsedLines = new WeakMap();

/**
 * NaN is a gap.
 * @param {Line} line
 */
function valuesOf(line) {
  /** @param {string} text */
  const parse = (text) => text.split(',').map((cell) => (cell === '' ? NaN : Number(cell)));
  const values = parsedLines.get(line) ?? {
    mean: parse(line.mean),
    peak: line.peak === undefined ? null : parse(line.peak),
  };
  parsedLines.set(line, values);
  return values;
}

/** @param {Line} line */
function highest(line) {
  const { mean, peak } = valuesOf(line);
  return (peak ?? mean).reduce((most, value) => (value > most ? value : most), -Infinity);
}

/**
 * Its mean in the step that holds that time.
 * @param {Timeline} timeline @param {Line | undefined} line @param {number} time_s
 */
function valueAt(timeline, line, time_s) {
  const step = Math.max(0, Math.ceil(time_s / timeline.step_s - 1e-9) - 1);
  return (line && valuesOf(line).mean[step]) ?? NaN;
}

/** @param {(string | number | null)[]} names */
function keyOf(...names) {
  return names.join('\n');
}

/** @template T @param {T[]} items @param {(item: T) => string} key @returns {Map<string, T[]>} */
function grouped(items, key) {
  const groups = new Map();
  for (const item of items) {
    if (!groups.has(key(item))) groups.set(key(item), []);
    groups.get(key(item)).push(item);
  }
  return groups;
}

/** @template T @param {T[]} items */
function distinct(items) {
  return [...new Set(items)];
}

/**
 * With its job and site only where the run has several.
 * @param {Detail} detail
 */
function operatorNamer(detail) {
  const operators = detail.graph.operators;
  const sites = distinct(operators.map((one) => one.site)).length;
  const jobs = distinct(operators.map((one) => one.job)).length;
  return (/** @type {Line} */ line) =>
    [sites > 1 && line.site, jobs > 1 && line.job, line.operator].filter((part) => part).join('/');
}
