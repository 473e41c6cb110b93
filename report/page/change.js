// What a tuning advises: the settings, the patch, how they hold up, and the cost over time.

/** @param {Tuning} tuning */
function costChart({ detail: answer, best_id }) {
  const { from_s, to_s } = answer.judged;
  const costs = new Costs(answer);
  const series = entriesOf(answer).map((entry) => {
    const parts = answer.part_costs[entry.name];
    let sum = 0;
    return {
      label: entry.label,
      ink: entryInk(entry),
      dash: Number(entry.name === 'hindsight'),
      xs: [0, ...parts].map((_, i) => from_s + ((to_s - from_s) * i) / parts.length),
      ys: [0, ...parts].map((cost) => (sum += cost) * costs.perUnit),
    };
  });
  const plan = { id: 'spent', title: 'Cost so far', unit: costs.unit || unitOf('cost') };
  const origin_s = originOf(best_id);
  return new Chart({ ...plan, series, range: [from_s, to_s], origin_s, height: 200 }).element;
}

/** @param {TuneAnswer} answer */
function changeTable({ changes, today, best }) {
  const policy = { name: 'policy', from: today.policy, to: best.policy };
  const rows =
    today.policy === best.policy
      ? changes
      : [policy, ...changes.map((one) => ({ ...one, from: '' }))];
  return table(
    'changes',
    'Settings to change',
    rows,
    [
      { title: 'setting', value: (row) => row.name },
      { title: 'from', value: (row) => row.from || 'not set' },
      { title: 'to', value: (row) => row.to },
    ],
    { size: rows.length },
  );
}

/** @param {TuneAnswer} answer */
function patchFigure({ name, patch_text }) {
  if (!patch_text) return null;

  const saveIt = () => save(`${name} tuned`, 'yaml', new Blob([patch_text]));
  return el(
    'figure',
    { id: 'patch' },
    el(
      'figcaption',
      {},
      el('h3', {}, 'The patch', el('small', {}, 'for kubectl diff, and then kubectl apply')),
      tools(button('patch-save', 'Save', saveIt, { 'aria-label': 'Save the patch' })),
    ),
    el('pre', { class: 'scroll' }, patch_text),
  );
}

/** @param {Tuning} tuning */
function stressTable({ detail: answer, best_id }) {
  const { hardest } = answer;
  const rows = [['as it was', answer.earlier_outside], ...Object.entries(answer.stresses)].map(
    ([name, share]) => ({ name: String(name), outside: /** @type {number | null} */ (share) }),
  );
  /** @param {{outside: number | null}} row */
  const misses = ({ outside }) => isTooLate(answer, outside);

  return [
    table(
      'stresses',
      'How they hold up',
      rows,
      [
        { title: 'The load of the search', value: (row) => row.name },
        { title: 'Time late', value: (row) => row.outside, show: (row) => timeShare(row.outside) },
        { title: 'objective', value: (row) => (misses(row) ? 'missed' : 'kept') },
      ],
      { classOf: (row) => misses(row) && 'bad' },
    ),
    el(
      'p',
      { class: hardest?.agrees ? 'note' : 'warning' },
      hardest
        ? `Their hardest ${clock(Math.round(hardest.to_s - hardest.from_s))}, from ` +
            `${moment(hardest.from_s, originOf(best_id))}, was simulated again tuple by tuple. It is ` +
            `late for ${clock(Math.round(hardest.tuple_outside_s))} there, and for ` +
            `${clock(Math.round(hardest.flow_outside_s))} in the model of these figures` +
            (hardest.agrees ? '.' : '. That is far apart, so doubt them.')
        : `They were not checked tuple by tuple: ${answer.hardest_omission}.`,
    ),
  ];
}

/** The newest tuning of each scenario, if there are several. */
function savingTable() {
  const rows = [...grouped(everything.tunings, tunedScenario)].map(([name, [{ detail }]]) => {
    const saving = advisesChange(detail) ? detail.saving : 0;
    const costs = new Costs(detail);
    const rate = saving / (detail.judged.to_s - detail.judged.from_s);
    return { name, costs, saving, rate, verdict: detail.verdict };
  });
  const advice = {
    saves: 'change the settings',
    mends: 'change them to keep the objective',
    as_good: 'keep the settings',
    unmet: 'nothing keeps the objective',
  };
  /** @param {{name: string}} row */
  const link = ({ name }) =>
    button(`job-${name}`, name, () => redraw(() => chooseScenario(name)), { class: 'link' });

  rows.sort((a, b) => Number(b.costs.isMoney) - Number(a.costs.isMoney) || b.rate - a.rate);
  return (
    rows.length > 1 &&
    table('savings', 'Where the savings are', rows, [
      { title: 'job', value: (row) => row.name, show: link },
      { title: 'saving', value: (row) => row.costs.phrase(row.saving) },
      { title: 'Of today’s cost', value: (row) => row.costs.share(row.saving) },
      { title: 'advice', value: (row) => advice[row.verdict] },
    ])
  );
}

function tuningSection() {
  const { tuning } = subjectOf();
  if (!tuning) return null;

  const changes = advisesChange(tuning.detail);
  return section(
    'tuning',
    changes ? 'The change' : 'Costs',
    changes &&
      el(
        'div',
        { class: 'pair' },
        el('div', {}, changeTable(tuning.detail), stressTable(tuning)),
        patchFigure(tuning.detail),
      ),
    costChart(tuning),
    savingTable(),
  );
}
