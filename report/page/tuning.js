// The answer of `spyhop tune`, for whoever pays: today against the best and hindsight.

const MONTH_S = 30 * DAY_S;

/** @typedef {'today' | 'best' | 'hindsight'} EntryName */

/** @type {Record<EntryName, string>} */
const ENTRY_LABELS = {
  today: 'Today’s settings',
  best: 'Best settings found',
  hindsight: 'With hindsight',
};

/** A tuning's costs as they are shown: in money or hours, and for 30 days if a day was judged. */
class Costs {
  /** @param {TuneAnswer} answer */
  constructor({ cost_figure, judged, today }) {
    const length_s = judged.to_s - judged.from_s;
    const isMonthly = length_s >= DAY_S;

    this.isMoney = cost_figure === 'cost';
    this.unit = this.isMoney ? '' : cost_figure.replace('_seconds', '-hours');
    this.period = isMonthly ? 'per 30 days' : `in ${clock(length_s)}`;
    this.perUnit = this.isMoney ? 1 : 1 / HOUR_S;
    this.factor = this.perUnit * (isMonthly ? MONTH_S / length_s : 1);
    this.today = today.cost;
  }

  /** @param {number} cost */
  amount(cost) {
    return (this.isMoney ? money : number)(cost * this.factor);
  }

  /** @param {number} cost */
  phrase(cost) {
    return words(this.amount(cost), this.unit, this.period);
  }

  /** @param {number} cost */
  share(cost) {
    return percent(cost / this.today);
  }
}

/**
 * With three digits, so that a share just over what is allowed does not look equal to it.
 * @param {number | null} share
 */
function timeShare(share) {
  return share == null ? 'the run broke' : `${Number((100 * share).toPrecision(3))}%`;
}

/** @param {TuneAnswer} answer */
function advisesChange({ verdict }) {
  return verdict === 'saves' || verdict === 'mends';
}

/**
 * `outside` is null for a run that broke.
 * @param {TuneAnswer} answer @param {number | null} outside
 */
function isTooLate({ keep }, outside) {
  return outside == null || outside > (1 - keep) * (1 + 1e-9);
}

/**
 * What speaks against the advice, for the first screen.
 * @param {TuneAnswer} answer
 */
function doubtsAbout(answer) {
  if (!advisesChange(answer)) return answer.warnings;

  const missed = Object.keys(answer.stresses).filter((name) =>
    isTooLate(answer, answer.stresses[name]),
  );
  return [
    ...missed.map((name) => `The new settings miss the objective with ${name}.`),
    ...(answer.hardest?.agrees === false
      ? ['A finer simulation of their hardest time disagrees, so doubt these figures.']
      : []),
    ...answer.warnings,
  ];
}

/** @param {TuneAnswer} answer */
function entriesOf(answer) {
  const names = /** @type {EntryName[]} */ (Object.keys(ENTRY_LABELS));
  return names.flatMap((name) => {
    const entry = answer[name];
    return entry ? [{ ...entry, name, label: ENTRY_LABELS[name] }] : [];
  });
}

/**
 * A run has the colour that it has on the timeline.
 * @param {{run_id: number | null, name: string}} entry
 */
function entryInk({ run_id, name }) {
  const detail = results.details.find((one) => one.run_id === run_id);
  return detail ? inkOf(detail) : ({ today: 'series-0', best: 'series-1' }[name] ?? 'faint');
}

/** @param {TuneAnswer} answer */
function tuningHeadline(answer) {
  const costs = new Costs(answer);
  const size = Math.abs(answer.saving);
  const change = `${costs.share(size)} ${answer.saving >= 0 ? 'less' : 'more'}`;

  return {
    saves: `New settings would cost ${change}, saving ${costs.phrase(size)}.`,
    mends: `Today’s settings miss the objective. New ones keep it, and cost ${change}.`,
    as_good: 'Keep today’s settings: none that were found are clearly better.',
    unmet: `No settings that were found keep the objective. What binds is ${answer.limit}.`,
  }[answer.verdict];
}

/** @param {TuneAnswer} answer */
function costBars(answer) {
  const costs = new Costs(answer);
  const bars = entriesOf(answer).map((entry) => {
    const isLate = isTooLate(answer, entry.outside);
    const misses = isLate || (entry.name === 'best' && !answer.best_keeps);
    const verdict = `${misses ? 'misses' : 'keeps'} the objective`;
    const why =
      misses && !isLate ? 'drops more tuples' : `late ${timeShare(entry.outside)} of the time`;
    return { ...entry, ink: entryInk(entry), misses, remark: `${verdict}: ${why}` };
  });
  const bound = answer.lower_bound != null && {
    label: 'Lower bound',
    cost: answer.lower_bound,
    ink: 'rule',
    misses: false,
    remark: 'no policy can cost less',
  };
  const all = bound ? [...bars, bound] : bars;
  const most = Math.max(...all.map((bar) => bar.cost)) || 1;

  /** @param {(typeof all)[number]} bar */
  const row = ({ label, cost, ink, misses, remark }) => {
    const style = `width: ${(100 * cost) / most}%; background: ${colour(ink)}`;
    return el(
      'li',
      {},
      el('span', {}, label),
      el('b', {}, costs.amount(cost)),
      el('div', {}, el('div', { class: 'bar', style })),
      el('small', { class: misses && 'bad' }, remark),
    );
  };
  const unit = costs.isMoney ? 'at the prices that were given' : `in ${costs.unit}`;
  return el(
    'figure',
    { id: 'costs' },
    el('h3', {}, `Cost ${costs.period}`, el('small', {}, unit)),
    el('ul', { class: 'bars' }, all.map(row)),
    note(
      words(
        answer.hindsight
          ? 'Hindsight is a schedule made with the load known beforehand, which no autoscaler has.'
          : `There is no schedule from hindsight: ${answer.hindsight_omission}.`,
        !costs.isMoney && 'For money, give the hosts a price, or a manifest --price.',
      ),
    ),
  );
}

/** @param {TuneAnswer} answer @param {number | null} origin_s */
function tuningConfidence(answer, origin_s) {
  const { judged, searched_s, saving_margin, settled } = answer;
  const costs = new Costs(answer);
  const period = `${moment(judged.from_s, origin_s)} to ${moment(judged.to_s, origin_s)}`;

  return words(
    `The settings were chosen on ${roughly(judged.from_s - searched_s)} of load, and judged on the`,
    `next ${roughly(judged.to_s - judged.from_s)}, which the search never saw:`,
    `${period}${origin_s != null ? ' UTC' : ''}.`,
    advisesChange(answer) &&
      saving_margin != null &&
      `The difference holds to within ${costs.phrase(saving_margin)}, with 95% confidence, ` +
        'if the load stays like that and the model is right.',
    !settled && 'The search ran out of time, so there may be better settings.',
  );
}

/** @param {Tuning} tuning */
function tuningAnswer({ detail: answer, best_id }) {
  const objective = `latency within ${clock(answer.objective_s)} for ${number(100 * answer.keep)}% of the time`;
  return [
    note(`${answer.name} · The objective: ${objective}`),
    el('h1', {}, tuningHeadline(answer)),
    costBars(answer),
    paragraph('How sure.', tuningConfidence(answer, originOf(best_id))),
  ];
}
