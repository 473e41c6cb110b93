// Looks up where everything was at one time, and how busy.

/** @type {Record<string, string | undefined>} The state that each kind of fault brings about. */
const FAULT_STATES = {
  crash: 'crashed',
  hang: 'hung',
  host_down: 'down',
  host_hang: 'hung',
  site_down: 'lost',
  partition: 'cut off',
};

/** @param {Fault} fault @param {number} time_s */
function isInForce({ time_s: from_s, duration_s }, time_s) {
  return from_s <= time_s && time_s < from_s + (duration_s ?? Infinity);
}

/** @param {Detail} detail @param {Fault} fault @param {Span} span */
function isTarget(detail, { site, kind, subject, detail: target }, span) {
  if (site !== span.site || kind === 'partition') return false;
  if (kind === 'site_down') return true;
  if (kind.startsWith('host_')) return subject === span.host;
  return (
    target?.job === span.job &&
    target?.replica === span.replica &&
    detail.graph.operators.some(
      (one) => one.job === span.job && one.pe === span.pe && one.operator === subject,
    )
  );
}

/**
 * A span has the state that its site believed in, and this gives the true one. A PE that has gone
 * down stays so until its site learns of it, which ends the span.
 * @param {Detail} detail @param {Fault[]} faults @param {Span} span @param {number} time_s
 * @returns {Span}
 */
function trueSpan(detail, faults, span, time_s) {
  const isPe = span.job !== null;
  /** @param {Fault} fault */
  const holds = (fault) => {
    const killed = isPe && !fault.kind.endsWith('hang') && span.time_s < fault.time_s;
    const awaitsRestart = span.state === 'failed' && span.time_s === fault.time_s;
    return killed || awaitsRestart || (fault.kind !== 'crash' && isInForce(fault, time_s));
  };
  const fault = faults.find((one) => holds(one) && isTarget(detail, one, span));
  return fault ? { ...span, state: String(FAULT_STATES[fault.kind]) } : span;
}

/** What a run looked like at one time. */
class Snapshot {
  /** @param {Detail} detail @param {number} wanted_s */
  constructor(detail, wanted_s) {
    const step_s = detail.span_step_s;
    const latest_s = Math.max(0, Math.min(wanted_s, durationOf(detail) - 1e-6));
    const time_s = step_s > 0 ? Math.floor(latest_s / step_s) * step_s : latest_s;
    const faults = detail.faults.filter((one) => FAULT_STATES[one.kind] && one.time_s <= time_s);
    this.faults = faults.filter((fault) => isInForce(fault, time_s));

    // A site that is lost records nothing, so it is shown with what it had.
    const losses = this.faults.filter((fault) => fault.kind === 'site_down');
    const lastSeen = new Map(losses.map((fault) => [fault.site, fault.time_s - 1e-6]));
    const spans = detail.spans
      .filter((span) => {
        const seen_s = lastSeen.get(span.site) ?? time_s;
        return span.time_s <= seen_s && seen_s < span.until_s;
      })
      .map((span) => trueSpan(detail, faults, span, time_s));

    this.detail = detail;
    this.time_s = time_s;
    this.hosts = spans.filter((span) => span.job === null);
    this.pes = spans.filter((span) => span.job !== null);
    this.jobs = new Set(this.pes.map((pe) => keyOf(pe.site, pe.job)));
    this.units = grouped(this.pes, (pe) => keyOf(pe.site, pe.job, pe.pe));
    this.members = grouped(detail.graph.operators, (one) => keyOf(one.site, one.job, one.pe));
    this.replicaLines = grouped(detail.replicas.lines, (line) =>
      keyOf(line.site, line.job, line.operator, line.replica),
    );
    this.lines = grouped(detail.operators.lines, (line) =>
      keyOf(line.site, line.job, line.operator, line.name),
    );
  }

  /**
   * Of the step that begins at this time, if one does.
   * @param {Timeline} timeline @param {Line[] | undefined} lines
   */
  value(timeline, lines) {
    return valueAt(timeline, lines?.[0], this.time_s + 1e-6 * timeline.step_s);
  }

  /** @param {Operator} operator @param {string} name */
  metric({ site, job, operator }, name) {
    return this.value(this.detail.operators, this.lines.get(keyOf(site, job, operator, name)));
  }

  /**
   * The mean of its replicas.
   * @param {Operator} operator
   */
  busy(operator) {
    return this.metric(operator, 'busy_s') / this.metric(operator, 'parallelism');
  }

  /**
   * The sum of its operators.
   * @param {Span} pe
   */
  peBusy({ site, job, pe, replica }) {
    const shares = (this.members.get(keyOf(site, job, pe)) ?? []).map(({ operator }) =>
      this.value(this.detail.replicas, this.replicaLines.get(keyOf(site, job, operator, replica))),
    );
    return shares.length > 0 ? shares.reduce((sum, share) => sum + share) : NaN;
  }

  /**
   * "lost", "cut off from b", or nothing.
   * @param {string} site
   */
  siteState(site) {
    const own = this.faults.filter((fault) => fault.site === site);
    if (own.some((fault) => fault.kind === 'site_down')) return 'lost';

    const cut = own.find((fault) => fault.kind === 'partition');
    return cut && words('cut off', cut.detail?.from && `from ${cut.detail.from}`);
  }

  /** @param {Operator} operator */
  replicas({ site, job, pe }) {
    return this.units.get(keyOf(site, job, pe)) ?? [];
  }

  /** @param {{site: string, job: string}} part */
  has({ site, job }) {
    return this.jobs.has(keyOf(site, job));
  }
}

/**
 * While the most PEs ran.
 * @param {Detail} detail
 */
function fullestTime(detail) {
  const changes = detail.spans
    .filter((span) => span.job !== null && span.state === 'running')
    .flatMap((span) => [
      [span.time_s, 1],
      [span.until_s, -1],
    ])
    .sort((a, b) => a[0] - b[0] || a[1] - b[1]);
  let [present, most, best_s] = [0, 0, 0];
  changes.forEach(([time_s, change], i) => {
    present += change;
    if (present > most) [most, best_s] = [present, (time_s + changes[i + 1][0]) / 2];
  });
  return best_s;
}

/**
 * When a PE or a host changed or was struck, in order; or the times that show it, if only some can be shown.
 * @param {Detail} detail
 */
function changeTimes(detail) {
  const step_s = detail.span_step_s;
  const faults = detail.faults.filter((fault) => FAULT_STATES[fault.kind]);
  const times = [
    ...detail.spans.flatMap((span) => [span.time_s, span.until_s]),
    ...faults.flatMap((fault) => [fault.time_s, fault.time_s + (fault.duration_s ?? 0)]),
  ].map((time_s) => (step_s > 0 ? Math.ceil(time_s / step_s) * step_s : time_s));
  return distinct(times)
    .filter((time_s) => time_s < durationOf(detail))
    .sort((a, b) => a - b);
}
