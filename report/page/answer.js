// The top of the page: which policy won, at what cost, what failed, and how sure that is.

const MOST_PROBLEMS = 6;

/** @param {string} label @param {string} value @param {string} unit @param {Child[]} remarks */
function tile(label, value, unit, ...remarks) {
  return el(
    'div',
    { class: 'tile' },
    el('span', {}, label),
    el('div', {}, el('b', {}, value), ' ', el('small', {}, unit)),
    remarks.map((remark) => remark && el('small', {}, remark)),
  );
}

/** @param {string} name @param {string} value @param {Child} remark */
function figureTile(name, value, remark = null) {
  return tile(labelOf(name), value, unitOf(name), remark);
}

/**
 * The books count a tuple as lost even if it is read again, so that figure alone would mislead.
 * @param {number | null | undefined} lost @param {number | null | undefined} replayed
 * @param {Child} remark
 */
function lossTile(lost, replayed, remark = null) {
  if (!replayed) return lost != null && figureTile('tuples_lost', number(lost), remark);

  const doubt = Number(lost) > replayed ? '; some of those may be gone for good' : '';
  const cause = lost ? `failures had dropped ${number(lost)}${doubt}` : 'from a checkpoint';
  return figureTile('tuples_replayed', number(replayed), cause);
}

/** @param {Ranking} ranking */
function isUnfinished(ranking) {
  return ranking.runs_missing > 0;
}

/** @param {Ranking} ranking */
function confidenceOf(ranking) {
  const [best, next] = ranking.standings;
  if (isUnfinished(ranking)) return 'Give ‘spyhop sweep’ the same command again to finish it.';
  if (best.margin == null)
    return (
      `This rests on ${ranking.varies_over}, so chance is not ruled out. ` +
      '‘spyhop sweep’ repeats runs and gives intervals.'
    );
  return words(
    `Intervals are 95%, over ${ranking.varies_over}.`,
    next?.gap != null &&
      `Case by case, ${next.candidate} minus ${best.candidate} is ` +
        `${estimate(next.gap, next.gap_margin)} in ${labelWithUnit(ranking.figure).toLowerCase()}.`,
  );
}

/** @param {Ranking} ranking */
function rankTiles(ranking) {
  const [best, next] = ranking.standings;
  /** @type {Map<string, [keyof Rank, (keyof Rank)?]>} */
  const figures = new Map([
    [ranking.figure, ['mean', 'margin']],
    [ranking.objective_figure, ['objective', 'objective_margin']],
    [ranking.cost_figure, ['cost', 'cost_margin']],
    ['tuples_shed', ['tuples_shed']],
  ]);
  /** @param {Members} rank @param {string} mean @param {string} margin */
  const text = (rank, mean, margin = '') => estimate(rank[mean], rank[margin]);
  /** @param {string} mean */
  const beneath = (mean) => next && `${next.candidate}: ${text(next, mean)}`;

  figures.delete('tuples_lost');
  return [
    ...[...figures].map(([name, [mean, margin]]) =>
      figureTile(name, text(best, mean, margin), beneath(mean)),
    ),
    lossTile(
      best.tuples_lost,
      best.tuples_replayed,
      !next?.tuples_replayed && beneath('tuples_lost'),
    ),
  ];
}

/** @param {RunGroup} group */
function groupAnswer(group) {
  const ranking = group.rankings[0];
  const [best, next] = ranking.standings;
  const isUnchecked = ranking.stage === 'tuning' && !isUnfinished(ranking);

  if (isUnchecked || isUnfinished(ranking))
    return [
      note(groupName(group)),
      el(
        'h1',
        {},
        isUnchecked ? 'There is no answer yet: the search is unfinished.' : ranking.verdict,
      ),
      el('p', {}, 'Give ‘spyhop sweep’ the same command again to finish it.'),
    ];
  return [
    note(groupName(group)),
    el('h1', {}, plainly(ranking.verdict)),
    el(
      'p',
      { class: 'lead' },
      `The figures of ${best.candidate}${next ? ', with the runner-up’s beneath' : ''}:`,
    ),
    el('div', { class: 'tiles' }, rankTiles(ranking)),
    paragraph('How sure.', confidenceOf(ranking)),
  ];
}

/**
 * To follow the run's name.
 * @param {Run} run
 */
function endOf(run) {
  const time = clock(Math.round(run.duration_s ?? 0));

  if (run.killed) return `was killed at about ${time}.`;
  if (run.status !== 'running') return `ended early, at ${time}: ${run.status}.`;
  return results.live && !isCutOff()
    ? `is running, at ${time}.`
    : `was last seen running at ${time}.`;
}

/** @param {Run} run */
function headlineOf(run) {
  const subject = `${run.scenario} under ${words(run.policy, run.params)}`;
  const failed = run.expectations.filter((one) => !one.passed).length;
  const { tuples_shed: shed, tuples_offered: offered } = run.summary;
  const end = shed ? `, and shed ${count(shed, 'tuple')}; ${number(offered)} were offered.` : '.';

  if (run.status !== 'complete') return `The run of ${subject} ${endOf(run)}`;
  if (run.expectations.length === 0)
    return `${subject} ran for ${clock(Math.round(run.duration_s ?? 0))}${end}`;
  if (failed > 0)
    return `${subject} failed ${failed} of ${count(run.expectations.length, 'expectation')}${end}`;
  return `${subject} met every expectation${end}`;
}

/** @param {Run} run */
function runAnswer(run) {
  const { summary } = run;
  const missed = summary.tuples_replayed ? (summary.tuples_missed ?? 0) : 0;
  const names = [
    ...['slo_violation_s', 'latency_p99_s', 'backlog_peak', 'replica_seconds'].filter(
      (name) => summary[name] != null,
    ),
    ...['cost', 'tuples_shed'].filter((name) => summary[name]),
    ...(missed ? ['tuples_missed'] : []),
  ];
  const tiles = [
    ...names.map((name) => figureTile(name, number(summary[name]))),
    lossTile(summary.tuples_lost && summary.tuples_lost - missed, summary.tuples_replayed),
  ];
  return [
    note(
      [
        `Run ${run.run_id}`,
        worldName(run.world),
        `seed ${run.seed}`,
        run.date_s != null && `from ${moment(0, run.date_s)} UTC`,
      ]
        .filter((part) => part)
        .join(' · '),
    ),
    el('h1', {}, headlineOf(run)),
    names.length > 0 && el('div', { class: 'tiles' }, tiles),
    results.live &&
      (!isFollowing() || isCutOff()) &&
      el('p', {}, `For a page to keep: spyhop report ${results.database} ${run.run_id}`),
    run.status === 'complete' &&
      paragraph(
        'How sure.',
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

  return paragraph(
    'How real.',
    words(
      checked
        ? `${runName(checked.run_id)} was held against reality: ${agreementOf(checked)}`
        : 'No real run here checks the simulation.',
      ideal.length > 0 &&
        `Free, because not stated: ${distinct(ideal.map((one) => one.message)).join(', ')}.`,
    ),
  );
}

/** @param {string} kind @param {string[]} texts @param {number} most */
function problemList(kind, texts, most = MOST_PROBLEMS) {
  const more = texts.length - most;
  return (
    texts.length > 0 &&
    el(
      'ul',
      { class: `problems ${kind}` },
      texts.slice(0, most).map((text) => el('li', {}, text)),
      more > 0 && el('li', {}, el('a', { href: '#runs' }, `and ${number(more)} more`)),
    )
  );
}

/** @param {Subject} subject */
function problems({ runs, tuning }) {
  const newestFirst = [...runs].reverse();
  const total = runs.flatMap((run) => run.expectations).length;
  const failed = newestFirst.flatMap((run) =>
    run.expectations
      .filter((one) => !one.passed)
      .map((one) => `${runName(run.run_id)}: ${one.text}`),
  );
  const broken = results.runs
    .filter((run) => run.status !== 'complete' && !(results.live && run.status === 'running'))
    .map((run) => words(runName(run.run_id), endOf(run), run.error))
    .reverse();
  const warnings =
    (tuning && doubtsAbout(tuning.detail)) ??
    newestFirst.flatMap((run) =>
      run.warnings.filter((one) => one.kind !== 'ideal').map((one) => one.message),
    );

  return [
    total > 0 &&
      paragraph(
        'Expectations.',
        failed.length > 0
          ? `${number(failed.length)} of ${number(total)} failed:`
          : `None of ${number(total)} failed.`,
      ),
    problemList('bad', [...failed, ...broken]),
    problemList('warning', distinct(warnings), tuning ? Infinity : MOST_PROBLEMS),
  ];
}

function answerSection() {
  const subject = subjectOf();
  const { tuning, group, runs } = subject;
  const names = scenarios();
  const place = Math.max(0, names.indexOf(view.scenario ?? ''));

  return el(
    'section',
    { id: 'answer', 'aria-label': 'Answer' },
    tools(chooser('scenario', 'Scenario', names, place, (i) => chooseScenario(names[i]))),
    tuning ? tuningAnswer(tuning) : group ? groupAnswer(group) : runAnswer(runs[0]),
    realismOf(runs),
    problems(subject),
  );
}
