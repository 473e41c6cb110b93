// Plain words, and units, for the names of figures, metrics and columns.

/** @type {Record<string, string | undefined>} Any other name is spelt with blanks. */
const LABELS = {
  backlog_peak: 'Largest backlog',
  latency_mean_s: 'Mean latency',
  latency_p50_s: 'Median latency',
  latency_p99_s: '99th-percentile latency',
  latency_is_estimate: 'Latencies are estimates',
  slo_violation_s: 'Time outside the objective',
  recovery_s: 'Time to recover',
  overprovisioned_s: 'Time with too many replicas',
  underprovisioned_s: 'Time with too few replicas',
  replica_seconds: 'Replica time',
  slot_seconds: 'Slot time',
  host_seconds: 'Host time',
  tuples_missed: 'Tuples missed for good',
  pe_failures: 'Process failures',
  pruned_s: 'Time no longer stored',
  checkpoint_bytes: 'Checkpoint data',
  checkpoint_mean_s: 'Mean time of a checkpoint',
  cip_refusals: 'Requests refused',
  wan_bytes: 'Data between sites',
  federation_cost: 'Paid between sites',
  takeover_s: 'Longest takeover',
  offered_per_s: 'Load',
  tuples_offered: 'Tuples offered',
  busy_s: 'Time busy',
  cpu_s: 'CPU time',
  blocked_s: 'Time blocked',
  queue_size: 'Queue',
  tuples_in: 'Tuples in',
  backlog: 'Backlog',
  lag: 'Lag',
  parallelism: 'Parallelism',
  run_id: 'Run',
  sweep_id: 'Sweep',
  params: 'Settings',
  time_s: 'Time',
  site: 'Site',
  peer: 'Other site',
};

/**
 * Of a figure or a metric. A counter's name ends in "/s".
 * @param {string} name
 */
function unitOf(name) {
  if (name.endsWith('_s/s')) return 'seconds per second';
  if (name.endsWith('/s') || name.endsWith('_per_s')) return 'per second';
  if (name.endsWith('_s')) return 'seconds';
  if (/^(backlog|queue_size|lag$)/.test(name)) return 'tuples';
  if (name.endsWith('_seconds')) return name.replace('_', '-');
  if (name.endsWith('_bytes')) return 'bytes';
  if (name === 'cost') return 'at the hosts’ prices';
  return name === 'parallelism' ? 'replicas' : '';
}

/** @param {string} name */
function labelOf(name) {
  const spelt = name.replace(/_s$/, '').replaceAll('_', ' ');
  return Object.hasOwn(LABELS, name) ? `${LABELS[name]}` : spelt[0].toUpperCase() + spelt.slice(1);
}

/**
 * "Mean latency (seconds)".
 * @param {string} name
 */
function labelWithUnit(name) {
  const unit = name !== 'time_s' && unitOf(name);
  return words(labelOf(name), unit && `(${unit})`);
}

/**
 * A user's own metric keeps its name.
 * @param {string} name
 */
function metricLabel(name) {
  const stem = name.replace(/\/s$/, '');
  return Object.hasOwn(LABELS, stem) || /^(tuples|bytes)_/.test(stem) ? labelOf(stem) : stem;
}

/**
 * The program's sentence, with labels for its figures and bounds.
 * @param {string} text
 */
function plainly(text) {
  const figure = `(${Object.keys(results.figures).join('|')})`;
  const bound = new RegExp(`(, ?)?\\b${figure} *([<>])= *([\\w.+-]*[\\w%])`, 'g');
  /** @param {string} name */
  const lower = (name) => labelOf(name).toLowerCase();

  return text
    .replace(bound, (_, comma, name, relation, limit) => {
      const unit = !Number.isNaN(Number(limit)) && unitOf(name);
      return words(comma && ' and', lower(name), relation === '<' ? '≤' : '≥', limit, unit);
    })
    .replace(new RegExp(`(?<= )${figure}(?=[ ,]|\\.( |$))`, 'g'), lower);
}
