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
        { title: 'figure', value: (name) => name, show: labelWithUnit },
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
  const lacks = (/** @type {keyof Run} */ name) => everything.runs.every((run) => !run[name]);
  return table(
    'listing',
    'All runs',
    everything.runs,
    [
      column('run_id'),
      column('scenario'),
      column('world'),
      column('policy'),
      column('params', lacks('params')),
      column('seed'),
      { title: 'status', value: (run) => (run.killed ? 'killed' : run.status) },
      column('label', lacks('label')),
      column('sweep_id', lacks('sweep_id')),
      column('error', lacks('error')),
      column('started_at', true),
      column('duration_s', true),
      ...figureNames(everything.runs).map((title) => ({
        title,
        value: (/** @type {Run} */ run) => run.summary[title],
        saved: !LISTED_FIGURES.includes(title),
      })),
    ],
    { classOf: (run) => (run.killed || !['complete', 'running'].includes(run.status)) && 'bad' },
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
  const warnings = results.runs.flatMap((run) =>
    run.warnings.filter((one) => one.kind !== 'ideal').map((one) => ({ run, ...one })),
  );
  const rows = [...grouped(warnings, (one) => one.message)];
  /** @param {{run: Run}[]} alike */
  const runs = (alike) =>
    alike.length > 2
      ? count(alike.length, 'run')
      : alike.map(({ run }) => runName(run.run_id)).join(', ');
  return (
    rows.length > 0 &&
    table('warnings', 'Warnings', rows, [
      { title: 'runs', value: ([, alike]) => runs(alike) },
      { title: 'warning', value: ([message]) => message },
    ])
  );
}

function runsSection() {
  const partial = !results.live && everything.details.length < results.run_count;
  return section(
    'runs',
    'Runs',
    expectationTable(),
    warningTable(),
    summaryTable(shownDetails().map((detail) => runOf(detail.run_id))),
    runTable(),
    partial &&
      note(
        `Of the database’s ${count(results.run_count, 'run')}, this page lists ${number(everything.runs.length)} ` +
          `and has timelines of ${everything.details.length}. For others: spyhop report ${results.database} RUN…`,
      ),
  );
}
