// Every run's figures, expectations and warnings.

const LISTED_FIGURES = [
  'latency_p99_s',
  'backlog_peak',
  'replica_seconds',
  'rescales',
  'tuples_lost',
];

/**
 * The known ones first, in their order.
 * @param {Run[]} runs
 */
function figureNames(runs) {
  const present = new Set(runs.flatMap((run) => Object.keys(run.summary)));
  return distinct([...Object.keys(results.figures), ...present]).filter((name) =>
    present.has(name),
  );
}

/**
 * Side by side.
 * @param {Run[]} runs
 */
function summaryTable(runs) {
  const names = figureNames(runs);
  return (
    names.length > 0 &&
    table(
      'summary',
      'Summary',
      names,
      [
        { title: 'figure', value: (name) => name },
        ...runs.map((run) => ({
          title: runName(run.run_id),
          value: (/** @type {string} */ name) => run.summary[name],
        })),
        { title: 'meaning', value: (name) => results.figures[name] ?? '' },
      ],
      { size: names.length },
    )
  );
}

function runTable() {
  /** @param {keyof Run} title @param {boolean} saved @returns {Column<any>} */
  const column = (title, saved = false) => ({ title, value: (run) => run[title] ?? '', saved });
  const lacks = (/** @type {keyof Run} */ name) => results.runs.every((run) => !run[name]);
  return table(
    'listing',
    'All runs',
    results.runs,
    [
      column('run_id'),
      column('scenario'),
      column('world'),
      column('policy'),
      column('params', lacks('params')),
      column('seed'),
      column('status'),
      column('label', lacks('label')),
      column('sweep_id', lacks('sweep_id')),
      column('error', lacks('error')),
      column('started_at', true),
      column('duration_s', true),
      ...figureNames(results.runs).map((title) => ({
        title,
        value: (/** @type {Run} */ run) => run.summary[title],
        saved: !LISTED_FIGURES.includes(title),
      })),
    ],
    { classOf: (run) => run.status !== 'complete' && run.status !== 'running' && 'bad' },
  );
}

function expectationTable() {
  const rows = results.runs.flatMap((run) => run.expectations.map((one) => ({ run, ...one })));
  return (
    rows.length > 0 &&
    table(
      'expectations',
      'Expectations',
      rows.sort((a, b) => a.passed - b.passed),
      [
        { title: 'run', value: (row) => runName(row.run.run_id) },
        { title: 'verdict', value: (row) => (row.passed ? 'met' : 'FAILED') },
        { title: 'expectation', value: (row) => row.text },
        { title: 'place', value: (row) => row.place, saved: true },
      ],
      { classOf: (row) => !row.passed && 'bad' },
    )
  );
}

function warningTable() {
  const rows = results.runs.flatMap((run) =>
    run.warnings.filter((one) => one.kind !== 'ideal').map((one) => ({ run, ...one })),
  );
  return (
    rows.length > 0 &&
    table('warnings', 'Warnings', rows, [
      { title: 'run', value: (row) => runName(row.run.run_id) },
      { title: 'warning', value: (row) => row.message },
    ])
  );
}

function runsSection() {
  const partial = !results.live && results.details.length < results.run_count;
  return section(
    'runs',
    'Runs',
    expectationTable(),
    warningTable(),
    summaryTable(shownDetails().map((detail) => runOf(detail.run_id))),
    runTable(),
    partial &&
      note(
        `Of the database’s ${count(results.run_count, 'run')}, this page lists ${number(results.runs.length)} ` +
          `and has timelines of ${results.details.length}. For others: spyhop report ${results.database} RUN…`,
      ),
  );
}
