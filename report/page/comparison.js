// One run over another, as `spyhop compare` holds them: errors, metrics, and the first difference.

const HEADLINE_ERRORS = ['latency_p99_s', 'backlog_peak', 'replica_seconds'];
const MOST_DIFFERING_INPUTS = 4;

/** @param {Comparison} comparison */
function isAgainstReality(comparison) {
  return runOf(comparison.run_id).speed == null && runOf(comparison.reference_ids[0]).speed != null;
}

/** @param {Comparison} comparison */
function referenceName({ reference_ids: ids }) {
  return ids.length > 1 ? `the mean of ${ids.map((id) => `#${id}`).join(', ')}` : runName(ids[0]);
}

/** @param {FigureError} figure */
function errorText(figure) {
  return figure.reference === 0 && figure.value ? 'from zero' : percent(figure.error, true);
}

/** @param {Comparison} comparison */
function agreementOf(comparison) {
  const errors = HEADLINE_ERRORS.filter((name) => comparison.figures[name]).map(
    (name) => `${labelOf(name).toLowerCase()} ${errorText(comparison.figures[name])}`,
  );
  const most = Math.max(comparison.decisions, comparison.reference_decisions);
  return `${errors.join(', ')}; ${comparison.same_decisions} of ${count(most, 'decision')} the same.`;
}

/** @param {string} name @param {Decision | null} decision */
function decisionCard(name, decision) {
  return el(
    'div',
    { class: 'card' },
    el('h4', {}, name),
    decision
      ? facts([
          ['Action', `${decision.action}, at ${clock(decision.time_s)}`],
          ['Reason', decision.reason],
          ['It saw', decision.numbers],
          ['Cause', decision.cause],
        ])
      : note('Nothing of the kind, at about that time.'),
  );
}

/** @param {Comparison} comparison */
function firstDifference(comparison) {
  const first = comparison.first_difference;
  if (!first) return el('p', {}, 'No decision differs.');

  const inputs = first.inputs
    .filter((curve) => curve.error !== 0)
    .sort(byError)
    .slice(0, MOST_DIFFERING_INPUTS)
    .map(
      (curve) =>
        `${curve.operator} ${curve.name} ${number(curve.value[0])} against ${number(curve.reference[0])}`,
    );
  return el(
    'div',
    { id: 'first-difference' },
    el('h3', {}, 'The first decision that differs'),
    el(
      'div',
      { class: 'pair' },
      decisionCard(runName(comparison.run_id), first.run),
      decisionCard(runName(comparison.reference_ids[0]), first.reference),
    ),
    inputs.length > 0 && note(`Just before it: ${inputs.join('; ')}.`),
  );
}

/**
 * Largest first. One without a value is infinite.
 * @param {Curve} a @param {Curve} b
 */
function byError(a, b) {
  return (b.error ?? Number.MAX_VALUE) - (a.error ?? Number.MAX_VALUE);
}

/** @param {Comparison} comparison @param {Curve} curve @param {number} place */
function overlay(comparison, curve, place) {
  const xs = curve.value.map((_, i) => curve.start_s + (i + 1) * curve.step_s);
  const first = comparison.first_difference;
  const first_s = Math.min(first?.run?.time_s ?? Infinity, first?.reference?.time_s ?? Infinity);
  /** @param {(number | null)[]} values */
  const gapped = (values) => values.map((value) => value ?? NaN);
  /** @param {number} id @param {string} otherwise */
  const ink = (id, otherwise) => {
    const detail = results.details.find((one) => one.run_id === id);
    return detail ? inkOf(detail) : otherwise;
  };

  return new Chart({
    id: `overlay-${place}`,
    title: `${metricLabel(curve.name)} of ${curve.operator}`,
    unit: `${unitOf(curve.name)}${unitOf(curve.name) && ' · '}off by ${percent(curve.error)}`,
    range: [0, xs[xs.length - 1]],
    origin_s: originOf(comparison.run_id, ...comparison.reference_ids),
    series: [
      {
        label: referenceName(comparison),
        ink: ink(comparison.reference_ids[0], 'faint'),
        xs,
        ys: gapped(curve.reference),
      },
      {
        label: runName(comparison.run_id),
        ink: ink(comparison.run_id, 'ink'),
        dash: 1,
        xs,
        ys: gapped(curve.value),
      },
    ],
    paint: (context, graph) => {
      context.fillStyle = colour('ink');
      context.fillRect(graph.toDomXCoord(first_s), 0, 1, graph.getArea().h);
    },
  }).element;
}

/**
 * The worst of each fixed metric, and one that the reader chooses.
 * @param {Comparison} comparison
 */
function overlays(comparison) {
  const curves = [...comparison.metrics].sort(byError);
  const fixed = ['tuples_offered/s', 'parallelism', 'backlog', 'latency_p99_s'].flatMap(
    (name) => curves.find((curve) => curve.name === name) ?? [],
  );
  const others = curves.filter((curve) => !fixed.includes(curve));
  const texts = others.map(
    (curve) => `${metricLabel(curve.name)} of ${curve.operator} (${percent(curve.error)})`,
  );
  const added = chosen('overlaid', [null, ...others]);

  return [
    tools(placeChooser('overlaid', 'Add a chart', ['choose', ...texts])),
    el(
      'div',
      { class: 'pair' },
      [...fixed, ...(added ? [added] : [])].map((curve, i) => overlay(comparison, curve, i)),
    ),
    note(
      'A metric is off by the sum of its absolute differences over the sum of the reference. ' +
        'The upright line is the first decision that differs.',
    ),
  ];
}

/** @param {Comparison} comparison */
function errorTable(comparison) {
  const repeated = comparison.reference_ids.length > 1;
  const rows = Object.entries(comparison.figures).filter(
    ([, figure]) => figure.value || figure.reference,
  );
  return table(
    'errors',
    'Figures that are not zero',
    rows,
    [
      { title: 'figure', value: ([name]) => name, show: ([name]) => labelWithUnit(name) },
      { title: runName(comparison.run_id), value: ([, figure]) => figure.value },
      {
        title: referenceName(comparison).replace(/^the/, 'The'),
        value: ([, figure]) => figure.reference,
      },
      {
        title: isAgainstReality(comparison) ? 'error' : 'difference',
        value: ([, figure]) => figure.error,
        show: ([, figure]) => words(errorText(figure), figure.within_noise && '(noise)'),
      },
      { title: 'least repeat', value: ([, figure]) => figure.min, saved: !repeated },
      { title: 'most', value: ([, figure]) => figure.max, saved: !repeated },
    ],
    { size: rows.length },
  );
}

function comparisonSection() {
  const comparison = chosen('comparisons', results.comparisons);
  if (!comparison) return null;

  /** @param {Comparison} one */
  const nameOf = (one) => `${runName(one.run_id)} against ${referenceName(one)}`;
  return section(
    'comparison',
    isAgainstReality(comparison) ? 'Simulated and real' : 'Differences',
    tools(placeChooser('comparisons', 'Runs', results.comparisons.map(nameOf))),
    paragraph(`${nameOf(comparison)}:`, agreementOf(comparison)),
    firstDifference(comparison),
    overlays(comparison),
    errorTable(comparison),
  );
}
