// Load, parallelism, backlog, latency and other metrics, on one axis of time.

const MOST_SERIES = 8;
const MOST_RUNS_AT_FIRST = 3;
const MOST_OWN_CHARTS = 4;

const FIXED_CHARTS = [
  { name: 'offered_per_s', title: 'Load', unit: 'tuples per second' },
  { name: 'parallelism', title: 'Parallelism', unit: 'replicas' },
  { name: 'backlog', title: 'Backlog', unit: 'tuples' },
  { name: 'latency_p99_s', title: '99th-percentile latency', unit: 'seconds' },
];

/**
 * "wrong.replica-0" and "wrong.replica-1" share the chart "wrong".
 * @param {Line} line
 */
function familyOf(line) {
  return line.name.split('.')[0] + (line.counter ? '/s' : '');
}

/** At first, the last few that the answer is about. */
function shownDetails() {
  const asked = results.details.filter((detail) => view.runs?.includes(detail.run_id));
  return asked.length > 0 ? asked : subjectDetails().slice(-MOST_RUNS_AT_FIRST);
}

/**
 * The lines with the highest peaks. Flat ones give way to any that tell something.
 * @param {Detail} detail @param {string} family
 */
function linesFor(detail, family) {
  const nameOf = operatorNamer(detail);
  const all = detail.operators.lines.filter((line) => familyOf(line) === family);
  const asked = all.filter((line) => nameOf(line) === view.operator);
  const flat = family === 'parallelism' ? 1 : 0;
  const telling = all.filter((line) => highest(line) > flat || line.name.includes('.'));
  const lines = asked.length > 0 ? asked : telling.length > 0 ? telling : all;
  const most = [...lines].sort((a, b) => highest(b) - highest(a)).slice(0, MOST_SERIES);
  return {
    lines: lines.filter((line) => most.includes(line)),
    of: lines.length,
    flat: telling.length === 0,
  };
}

/**
 * An operator is silent while it is rescaled, but it has its replicas until it is cancelled.
 * @param {Detail} detail @param {Line} line @param {number[]} values
 */
function bridged(detail, line, values) {
  const cancelled = detail.actions.some((one) => one.kind === 'cancel' && one.subject === line.job);
  const last = values.map(Number.isNaN).lastIndexOf(false);
  let held = NaN;

  if (line.name !== 'parallelism' || cancelled) return values;
  return values.map((value, step) => (held = Number.isNaN(value) && step < last ? held : value));
}

/**
 * Runs differ in colour, and the lines of one run in dashes. What all lines share is the `subject`.
 * @param {Detail[]} details @param {string} family
 */
function seriesFor(details, family) {
  const entries = details.flatMap((detail) => {
    const nameOf = operatorNamer(detail);
    return linesFor(detail, family).lines.map((line) => ({
      detail,
      line,
      operator: nameOf(line),
      member: line.name.split('.').slice(1).join('.'),
    }));
  });
  const operators = distinct(entries.map((entry) => entry.operator));
  const subject = operators.length === 1 && entries.length > 1 ? operators[0] : '';
  const kinds = distinct(entries.map(({ operator, member }) => keyOf(operator, member)));

  /** @type {Series[]} */
  const series = entries.map(({ detail, line, operator, member }) => {
    const { mean, peak } = valuesOf(line);
    const kind = kinds.indexOf(keyOf(operator, member));
    const end_s = durationOf(detail);
    return {
      label: words(details.length > 1 && runName(detail.run_id), !subject && operator, member),
      ink: details.length > 1 || kinds.length === 1 ? inkOf(detail) : `series-${kind}`,
      dash: kind,
      xs: mean.map((_, step) => Math.min((step + 1) * detail.operators.step_s, end_s)),
      ys: bridged(detail, line, mean),
      peaks: peak && bridged(detail, line, peak),
    };
  });
  return { series, subject };
}

/**
 * What policies publish, and families of counters, are there for being looked at.
 * @param {Detail[]} details
 */
function chartedMetrics(details) {
  const lines = details.flatMap((detail) => detail.operators.lines);
  const own = lines.filter(
    (line) => line.job === null || (line.counter && line.name.includes('.')),
  );
  const names = [...distinct(own.map(familyOf)).slice(0, MOST_OWN_CHARTS), ...view.addedMetrics];
  const others = distinct(names)
    .filter((name) => !FIXED_CHARTS.some((fixed) => fixed.name === name))
    .map((name) => ({ name, title: metricLabel(name), unit: unitOf(name) }));
  return [...FIXED_CHARTS, ...others].filter(({ name }) => !view.removedMetrics.includes(name));
}

/** @param {string} name */
function addChart(name) {
  view.addedMetrics.push(name);
  view.removedMetrics = view.removedMetrics.filter((other) => other !== name);
}

/** @param {Detail[]} shown */
function runSwitches(shown) {
  return (
    results.details.length > 1 &&
    tools(
      results.details.map((detail) => {
        const others = shown.filter((one) => one !== detail);
        const after = shown.includes(detail) && others.length > 0 ? others : [...others, detail];
        const onchange = () => redraw(() => (view.runs = after.map((one) => one.run_id)));
        const style = `accent-color: ${colour(inkOf(detail))}`;
        const checked = shown.includes(detail) && '';
        return el(
          'label',
          {},
          el('input', { type: 'checkbox', id: `show-${detail.run_id}`, checked, style, onchange }),
          runName(detail.run_id),
        );
      }),
    )
  );
}

/** @param {Detail[]} details @param {string[]} charted */
function metricChoosers(details, charted) {
  const families = distinct(details.flatMap((detail) => detail.operators.lines.map(familyOf)));
  const spare = families.filter((name) => !charted.includes(name)).sort();
  const operators = [
    '',
    ...distinct(details.flatMap((detail) => detail.operators.lines.map(operatorNamer(detail)))),
  ];
  return [
    chooser(
      'operator',
      'Operator',
      operators.map((name) => name || 'all'),
      Math.max(0, operators.indexOf(view.operator)),
      (i) => (view.operator = operators[i]),
    ),
    chooser('metric', 'Add a chart', ['choose', ...spare.map(metricLabel)], 0, (i) =>
      addChart(spare[i - 1]),
    ),
  ];
}

/** @param {Detail[]} details */
function timelineNote(details) {
  const steps = distinct(details.map((detail) => clock(detail.operators.step_s))).join(' or ');
  const thinned = details.flatMap((one) => [
    one.actions.length < one.action_count &&
      `Run ${one.run_id} shows ${number(one.actions.length)} of its ${count(one.action_count, 'action')}.`,
    one.faults.length < one.fault_count &&
      `Run ${one.run_id} shows the ${number(one.faults.length)} longest of its ${count(one.fault_count, 'fault')}.`,
    one.holds.length < one.hold_count &&
      `Run ${one.run_id} shows ${number(one.holds.length)} of its ${count(one.hold_count, 'reason')} for not acting.`,
  ]);
  const origin_s = originOf(...details.map((one) => one.run_id));
  const [from, to] = view.window ?? [0, Math.max(...details.map(durationOf))];
  return note(
    words(
      origin_s != null && `From ${moment(from, origin_s)} to ${moment(to, origin_s)}, in UTC.`,
      `A point is the mean of the ${steps} before it, and a faint line is the peak. A gap is a time without a report.`,
      details.some((one) => runOf(one.run_id).warmup_s > 0) &&
        `Grey is ${tuningOf(runOf(details[0].run_id)) ? 'before the time that was judged' : 'the warm-up'}.`,
      'Drag to zoom, and double-click to see all; with the charts in focus, use + − 0 and the arrow keys.',
      ...thinned,
    ),
  );
}

/**
 * @param {Detail[]} details
 * @param {{name: string, title: string, unit: string}} metric
 * @param {number} place
 * @param {ChartPlan} common
 */
function metricChart(details, { name, title, unit }, place, common) {
  const picks = details.map((detail) => linesFor(detail, name));
  const more = picks.reduce((sum, pick) => sum + pick.of - pick.lines.length, 0);
  const { series, subject } = seriesFor(details, name);
  const uninformative =
    picks.every((pick) => pick.flat) && FIXED_CHARTS.some((one) => one.name === name);

  // Samples can miss the backlog's peak, and the summary cannot.
  const peaks = details.map((one) => runOf(one.run_id).summary.backlog_peak);
  const isWarmed = details.some((one) => runOf(one.run_id).warmup_s > 0);
  const exact =
    name === 'backlog' &&
    peaks.some((peak) => peak) &&
    `exact peak of all sources${isWarmed ? ', after the grey' : ''}: ${peaks.map(number).join('; ')}`;
  const key = [exact, more > 0 && `${more} lower lines are not drawn`]
    .filter((text) => text)
    .join(' · ');

  if (series.length === 0 || uninformative) {
    const level = name === 'parallelism' ? 'one replica of each operator' : 'zero in every sample';
    return el(
      'p',
      { class: 'flat' },
      el('b', {}, title),
      series.length === 0 ? 'not reported' : level,
      exact && ` · ${exact}`,
    );
  }
  return new Chart({
    ...common,
    id: `chart-${place}`,
    title,
    unit: [subject && `of ${subject}`, unit].filter((text) => text).join(', '),
    series,
    key,
    remove: () => redraw(() => view.removedMetrics.push(name)),
  });
}

function timelineSection() {
  const details = shownDetails();
  if (details.length === 0) return null;

  const end_s = Math.max(1, ...details.map(durationOf));
  const marks = marksOf(details);
  const metrics = chartedMetrics(details);
  const moves = windowMoves(end_s);
  /** @type {Chart[]} */
  let stack = [];

  /** @type {ChartPlan} */
  const common = {
    id: '',
    title: '',
    unit: '',
    series: [],
    range: view.window ?? [0, end_s],
    origin_s: originOf(...details.map((detail) => detail.run_id)),
    height: 140,
    paint: backdropOf(marks, Math.max(...details.map((detail) => runOf(detail.run_id).warmup_s))),
    hover: (x) => stack.forEach((chart) => chart.read(x)),
    options: { zoomCallback: zoomFollower(end_s) },
  };
  const parts = [
    markChart(details, marks, common),
    ...metrics.map((metric, i) => metricChart(details, metric, i, common)),
  ];
  stack = parts.flatMap((part) => (part instanceof Chart ? [part] : []));

  /** @param {KeyboardEvent} event */
  const onkeydown = (event) => {
    const move = moves.find(({ key }) => key === (event.key === '=' ? '+' : event.key));
    if (!move || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    move.act();
  };
  const ondblclick = () => setWindow(end_s, 0, end_s);
  const charted = el(
    'div',
    {
      id: 'stack',
      tabindex: 0,
      role: 'group',
      'aria-label': 'Charts over time',
      onkeydown,
      ondblclick,
    },
    parts.map((part) => (part instanceof Chart ? part.element : part)),
  );
  return section(
    'timeline',
    'Timeline',
    runSwitches(details),
    tools(
      moves.map(({ text, label, act }, i) =>
        button(`move-${i}`, text, act, { 'aria-label': label }),
      ),
      button('timeline-png', 'Image of all', () => savePicture('timeline', stack)),
      metricChoosers(
        details,
        metrics.map((metric) => metric.name),
      ),
      holdSwitch(details),
    ),
    el(
      'div',
      { class: 'beside' },
      el('div', {}, charted, timelineNote(details), markTable(marks)),
      markPanel(marks),
    ),
  );
}
