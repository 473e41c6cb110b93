// The panel that says why the chosen action was taken, or was not.

/** @param {Members | null} detail @returns {[string, Child][]} */
function reasonFacts(detail) {
  const numbers = Object.entries(detail?.numbers ?? {}).map(([name, value]) =>
    el('li', {}, `${name} = ${number(value)}`),
  );
  return [
    ['Reason', detail?.reason ?? 'The policy gave none.'],
    ['It saw', numbers.length > 0 && el('ul', {}, numbers)],
  ];
}

/** @param {Action} action @returns {[string, Child][]} */
function actionFacts(action) {
  const took_s = (action.ended_s ?? action.time_s) - action.time_s;
  const { message } = action.detail;
  return [
    ...reasonFacts(action.detail),
    ['Cause', causeOf(action)],
    [
      'Outcome',
      words(action.outcome, took_s > 0 && `after ${clock(took_s)}`, message && `(${message})`),
    ],
    ['Details', listed(action.detail, ['reason', 'numbers', 'message', 'from', 'to'])],
  ];
}

/** @param {Mark} mark */
function markFacts({ detail, time_s, action, fault, hold }) {
  const hasSites = detail.federation && hasFederationRows(detail.federation);
  return facts([
    ['When', `${momentIn(detail, time_s)}, in ${runName(detail.run_id)}`],
    ['Site', hasSites && (action ?? fault ?? hold)?.site],
    ['Lasted', fault?.duration_s ? clock(fault.duration_s) : null],
    ['Details', listed(fault?.detail)],
    ...(action ? actionFacts(action) : hold ? reasonFacts(hold.detail) : []),
  ]);
}

/**
 * From the chosen mark or, if that is not in view, from the window's edge.
 * @param {Mark[]} marks @param {1 | -1} way
 */
function nextMark(marks, way) {
  const inView = marksInView(marks);
  const present = inView.find((mark) => mark.key === view.mark);
  const [from, to] = view.window ?? [0, Infinity];

  if (present) return marks[marks.indexOf(present) + way];
  if (way > 0) return marks.find((mark) => mark.time_s >= from);
  return marks.filter((mark) => mark.time_s <= to).at(-1);
}

/** @param {Mark[]} marks */
function markPanel(marks) {
  const mark = marks.find((one) => one.key === view.mark);
  const steps = tools(
    button('mark-earlier', 'Earlier', () => chooseMark(marks, nextMark(marks, -1))),
    button('mark-later', 'Later', () => chooseMark(marks, nextMark(marks, 1))),
    mark && button('mark-close', 'Close', () => redraw(() => (view.mark = null))),
  );

  return el(
    'aside',
    { id: 'why', class: mark && 'chosen', 'aria-live': 'polite' },
    el('div', { class: 'heading' }, el('h3', {}, mark ? markTitle(mark) : 'Why?'), steps),
    mark
      ? markFacts(mark)
      : note(
          'Choose a mark, or a row of the list, to see its cause, the numbers that the policy saw, and its reason.',
        ),
  );
}
