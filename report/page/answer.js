// The top of the page: which policy won, at what cost, what failed, and how sure that is.

const MOST_PROBLEMS = 6;

/** @param {string} name @param {string} value @param {string} remark */
function tile(name, value, remark) {
  return el(
    'div',
    { class: 'tile' },
    el('span', {}, name),
    el('b', {}, value),
    el('small', {}, remark),
  );
}

/** Newest first. A search's tuning is not its answer. */
function answeringGroups() {
  return results.groups
    .filter((group) => group.rankings[0].stage !== 'tuning')
    .sort((a, b) => b.newest_id - a.newest_id);
}

/** @param {Ranking} ranking */
function confidenceOf(ranking) {
  const [best, next] = ranking.standings;
  if (best.margin == null)
    return (
      `This rests on ${ranking.varies_over}, so chance is not ruled out. ` +
      '‘spyhop sweep’ repeats runs and gives intervals.'
    );
  return words(
    `Intervals are 95%, over ${ranking.varies_over}.`,
    next?.gap != null &&
      `Case by case, ${next.candidate} minus ${best.candidate} is ` +
        `${estimate(next.gap, next.gap_margin)} in ${ranking.figure}.`,
  );
}

/** @param {RunGroup} group */
function groupAnswer(group) {
  const ranking = group.rankings[0];
  const [best, next] = ranking.standings;
  /** @type {[string, (one: Rank) => (number | null)[]][]} */
  const figures = [
    [ranking.objective_figure, (one) => [one.objective, one.objective_margin]],
    [ranking.cost_figure, (one) => [one.cost, one.cost_margin]],
    ['tuples_lost', (one) => [one.tuples_lost, null]],
    ['tuples_shed', (one) => [one.tuples_shed, null]],
  ];
  if (!figures.some(([name]) => name === ranking.figure))
    figures.unshift([ranking.figure, (one) => [one.mean, one.margin]]);

  const tiles = figures.map(([name, of]) =>
    tile(
      name,
      estimate(of(best)[0], of(best)[1]),
      next ? `${next.candidate}: ${number(of(next)[0])}` : '',
    ),
  );
  return [
    note(groupName(group)),
    el('h1', {}, ranking.verdict),
    el(
      'p',
      { class: 'lead' },
      `The figures of ${best.candidate}${next ? ', with the runner-up’s beneath' : ''}:`,
    ),
    el('div', { class: 'tiles' }, tiles),
    el('p', {}, el('b', {}, 'How sure. '), confidenceOf(ranking)),
  ];
}

/** @param {Run} run */
function headlineOf(run) {
  const subject = `${run.scenario} under ${words(run.policy, run.params)}`;
  const failed = run.expectations.filter((one) => !one.passed).length;
  const time = clock(Math.round(run.duration_s ?? 0));

  if (run.status === 'running')
    return view.ended ? `The run of ${subject} has ended.` : `${subject} is running, at ${time}.`;
  if (run.status !== 'complete') return `The run of ${subject} ended early: ${run.status}.`;
  if (run.expectations.length === 0) return `${subject} ran for ${time}.`;
  if (failed > 0)
    return `${subject} failed ${failed} of ${count(run.expectations.length, 'expectation')}.`;
  return `${subject} met every expectation.`;
}

/** @param {Run} run */
function runAnswer(run) {
  const names = [
    'slo_violation_s',
    'latency_p99_s',
    'backlog_peak',
    'replica_seconds',
    'cost',
    'tuples_lost',
  ];
  const tiles = names
    .filter((name) => run.summary[name] != null && (name !== 'cost' || run.summary[name] !== 0))
    .map((name) => tile(name, number(run.summary[name]), unitOf(name)));
  return [
    note(`Run ${run.run_id}, ${worldName(run.world)}, seed ${run.seed}`),
    el('h1', {}, headlineOf(run)),
    tiles.length > 0 && el('div', { class: 'tiles' }, tiles),
    results.live &&
      !isFollowing() &&
      el(
        'p',
        {},
        `This page no longer changes. To keep one: spyhop report ${results.database} ${run.run_id}`,
      ),
    run.status === 'complete' &&
      el(
        'p',
        {},
        el('b', {}, 'How sure. '),
        'These figures are of one run. No other policy here faced the same scenario in the same ' +
          'world, so nothing is ranked.',
      ),
  ];
}

/** @param {Run[]} runs Those that the answer is about. */
function realismOf(runs) {
  const simulated = runs.filter((run) => run.speed == null);
  const checked = results.comparisons.find(
    (one) => isAgainstReality(one) && simulated.includes(runOf(one.run_id)),
  );
  const ideal = simulated.flatMap((run) => run.warnings.filter((one) => one.kind === 'ideal'));
  if (simulated.length === 0) return null;

  return el(
    'p',
    {},
    el('b', {}, 'How real. '),
    words(
      checked
        ? `${runName(checked.run_id)} was held against reality: ${agreementOf(checked)}`
        : 'No real run here checks the simulation.',
      ideal.length > 0 &&
        `Free, because not stated: ${distinct(ideal.map((one) => one.message)).join(', ')}.`,
    ),
  );
}

/** @param {string} kind @param {string[]} texts */
function problemList(kind, texts) {
  const more = texts.length - MOST_PROBLEMS;
  return (
    texts.length > 0 &&
    el(
      'ul',
      { class: `problems ${kind}` },
      texts.slice(0, MOST_PROBLEMS).map((text) => el('li', {}, text)),
      more > 0 && el('li', {}, el('a', { href: '#runs' }, `and ${number(more)} more`)),
    )
  );
}

function problems() {
  const runs = [...results.runs].reverse();
  const total = runs.flatMap((run) => run.expectations).length;
  const failed = runs.flatMap((run) =>
    run.expectations
      .filter((one) => !one.passed)
      .map((one) => `${runName(run.run_id)}: ${one.text}`),
  );
  const broken = runs
    .filter((run) => run.status !== 'complete' && !(results.live && run.status === 'running'))
    .map((run) => words(`${runName(run.run_id)} is ${run.status}.`, run.error));
  const warnings = runs.flatMap((run) => run.warnings.filter((one) => one.kind !== 'ideal'));

  return [
    total > 0 &&
      el(
        'p',
        {},
        el('b', {}, 'Expectations. '),
        failed.length > 0
          ? `${number(failed.length)} of ${number(total)} failed:`
          : `None of ${number(total)} failed.`,
      ),
    problemList('bad', [...failed, ...broken]),
    problemList('warning', distinct(warnings.map((one) => one.message))),
  ];
}

function answerSection() {
  const group = answeringGroups()[0];
  const run = results.runs[results.runs.length - 1];
  const subjects = group
    ? results.runs.filter((one) => one.scenario === group.scenario && one.world === group.world)
    : [run];
  return el(
    'section',
    { id: 'answer', 'aria-label': 'Answer' },
    group ? groupAnswer(group) : runAnswer(run),
    realismOf(subjects),
    problems(),
  );
}
