// Actions, faults and holds: their lanes above the timeline, and their list.

const LANE_HEIGHT = 26;
const MARK_SIZE = 5;
const MARK_KEY = '▲ scale out  ▼ scale in  ◆ other  ◇ not done  ✕ fault  ╵ did not act';

/**
 * @typedef {{key: string, detail: Detail, time_s: number, action?: Action, fault?: Fault,
 *            hold?: Hold}} Mark
 */

/**
 * In time order.
 * @param {Detail[]} details @returns {Mark[]}
 */
function marksOf(details) {
  const marks = details.flatMap((detail) => [
    ...detail.faults.map((fault, i) => ({
      key: `${detail.run_id}-f${i}`,
      detail,
      time_s: fault.time_s,
      fault,
    })),
    ...detail.actions.map((action) => ({
      key: `${detail.run_id}-${action.seq}`,
      detail,
      time_s: action.time_s,
      action,
    })),
    ...(view.showsHolds ? detail.holds : []).map((hold, i) => ({
      key: `${detail.run_id}-h${i}`,
      detail,
      time_s: hold.time_s,
      hold,
    })),
  ]);
  return marks.sort((a, b) => a.time_s - b.time_s);
}

/** @param {Mark} mark */
function markTitle({ action, fault, hold }) {
  if (hold) return words('no action', hold.subject && `on ${hold.subject}`);
  if (!action) return words('fault:', fault?.kind, fault?.subject);
  const { from, to } = action.detail;
  return words(action.kind, action.subject, from != null && to != null && `${from} → ${to}`);
}

/** @param {Mark} mark */
function markReason({ action, fault, hold }) {
  return fault ? listed(fault.detail) : String((action ?? hold)?.detail?.reason ?? '');
}

/** @param {Action} action */
function causeOf(action) {
  const epoch = action.cause_epoch != null && `epoch ${action.cause_epoch}`;
  const event =
    action.cause_kind === 'epoch' ? 'the end of' : words(action.cause_kind, action.cause_subject);
  const details = listed(action.cause_detail);
  return words(event, epoch, details && `(${details})`);
}

/**
 * @param {CanvasRenderingContext2D} context @param {Mark} mark @param {number} x @param {number} y
 */
function paintMark(context, mark, x, y) {
  const { action } = mark;
  const size = mark.key === view.mark ? 1.6 * MARK_SIZE : MARK_SIZE;
  if (mark.hold) {
    context.fillStyle = colour(mark.key === view.mark ? 'ink' : 'faint');
    context.fillRect(x - 0.5, y - size / 2, 1, size);
    return;
  }

  const way = action?.kind === 'rescale' ? Math.sign(action.detail.to - action.detail.from) : 0;
  const cross = [
    [-1, -1],
    [1, 1],
    [0, 0],
    [1, -1],
    [-1, 1],
    [0, 0],
  ];
  const diamond = [
    [0, -1],
    [1, 0],
    [0, 1],
    [-1, 0],
  ];
  const done = action?.outcome === 'done';
  const corners = !action
    ? cross
    : way && done
      ? [
          [0, -way],
          [1, way],
          [-1, way],
        ]
      : diamond;

  context.fillStyle = context.strokeStyle = colour(action ? inkOf(mark.detail) : 'bad');
  context.lineWidth = action ? 1.25 : 2;
  context.beginPath();
  corners.forEach(([dx, dy]) => context.lineTo(x + dx * size, y + dy * size));
  context.closePath();
  if (done) context.fill();
  else context.stroke();
}

/**
 * Faults, warm-up and the chosen mark, behind every chart.
 * @param {Mark[]} marks @param {number} warmup_s @returns {Painter}
 */
function backdropOf(marks, warmup_s) {
  return (context, graph) => {
    const area = graph.getArea();
    /** @param {string} ink @param {number} from_s @param {number} to_s */
    const band = (ink, from_s, to_s) => {
      const left = graph.toDomXCoord(from_s);
      context.fillStyle = ink;
      context.fillRect(left, area.y, Math.max(1, graph.toDomXCoord(to_s) - left), area.h);
    };
    const bad = colour('bad');

    if (warmup_s > 0) band(colour('wash'), 0, warmup_s);
    for (const { key, fault, time_s } of marks) {
      if (fault?.duration_s) band(`${bad}18`, time_s, time_s + fault.duration_s);
      if (fault) band(`${bad}90`, time_s, time_s);
      if (key === view.mark) band(colour('ink'), time_s, time_s);
    }
  };
}

/** @param {Mark[]} marks @param {Mark | undefined} mark */
function chooseMark(marks, mark) {
  if (!mark) return;
  redraw(() => {
    const [from, to] = view.window ?? [0, Infinity];
    const half = Math.min((to - from) / 2, mark.time_s);
    if (mark.time_s < from || mark.time_s > to)
      view.window = [mark.time_s - half, mark.time_s - half + to - from];
    view.mark = mark.key;
    view.graphRun = mark.detail.run_id;
    view.graphTime_s = mark.time_s;
    view.places.marks = Math.floor(marksInView(marks).indexOf(mark) / MARKS_PER_PAGE);
  });
}

/**
 * A lane for each run. A click chooses the nearest mark.
 * @param {Detail[]} details @param {Mark[]} marks @param {ChartPlan} common
 */
function markChart(details, marks, common) {
  /** @param {Mark} mark */
  const heightOf = (mark) =>
    details.length - details.indexOf(mark.detail) - (mark.hold ? 0.88 : 0.5);
  const lanes = details.map((detail, i) => ({
    v: details.length - 0.5 - i,
    label: `#${detail.run_id}`,
  }));
  const chart = new Chart({
    ...common,
    id: 'chart-marks',
    title: 'Decisions and faults',
    key: MARK_KEY,
    height: LANE_HEIGHT * details.length + 24,
    options: {
      ...common.options,
      valueRange: [0, details.length],
      yRangePad: 0,
      axes: { y: { ticker: () => lanes, drawGrid: false } },
    },
    paint: (context, graph) => {
      common.paint?.(context, graph);
      const drawn = new Set();
      for (const mark of marksInView(marks)) {
        const [x, y] = [
          Math.max(graph.getArea().x + MARK_SIZE, Math.round(graph.toDomXCoord(mark.time_s))),
          graph.toDomYCoord(heightOf(mark)),
        ];
        const spot = keyOf(x, y, mark.action?.kind ?? '', mark.key === view.mark ? 1 : 0);
        if (!drawn.has(spot)) paintMark(context, mark, x, y);
        drawn.add(spot);
      }
    },
  });

  chart.plot.addEventListener('click', (event) => {
    const graph = /** @type {Dygraph} */ (chart.graph);
    const { left, top } = chart.plot.getBoundingClientRect();
    /** @param {Mark} mark */
    const distance = (mark) =>
      Math.hypot(
        left + graph.toDomXCoord(mark.time_s) - event.clientX,
        top + graph.toDomYCoord(heightOf(mark)) - event.clientY,
      );
    const near = marks.filter((mark) => distance(mark) < LANE_HEIGHT);
    chooseMark(marks, near.sort((a, b) => distance(a) - distance(b))[0]);
  });
  return chart;
}

const MARKS_PER_PAGE = 8;

/** @param {Mark[]} marks */
function marksInView(marks) {
  const [from, to] = view.window ?? [0, Infinity];
  return marks.filter((mark) => mark.time_s >= from && mark.time_s <= to);
}

/** @param {Detail[]} details */
function holdSwitch(details) {
  const onchange = () => redraw(() => (view.showsHolds = !view.showsHolds));
  const box = el('input', {
    type: 'checkbox',
    id: 'holds',
    checked: view.showsHolds && '',
    onchange,
  });
  return (
    details.some((one) => one.holds.length > 0) && el('label', {}, box, 'Reasons for not acting')
  );
}

/** @param {Mark[]} marks */
function markTable(marks) {
  /** @param {Mark} mark */
  const pick = (mark) =>
    button(`mark-${mark.key}`, markTitle(mark), () => chooseMark(marks, mark), { class: 'link' });
  return table(
    'marks',
    'Decisions and faults in view',
    marksInView(marks),
    [
      {
        title: 'time_s',
        value: (mark) => mark.time_s,
        show: (mark) => momentIn(mark.detail, mark.time_s),
      },
      { title: 'run', value: (mark) => mark.detail.run_id },
      { title: 'what', value: markTitle, show: pick },
      { title: 'outcome', value: (mark) => mark.action?.outcome ?? '' },
      { title: 'reason', value: markReason },
      { title: 'cause', value: (mark) => mark.action && causeOf(mark.action), saved: true },
      {
        title: 'numbers',
        value: (mark) => JSON.stringify((mark.action ?? mark.hold)?.detail?.numbers),
        saved: true,
      },
    ],
    { size: MARKS_PER_PAGE, classOf: (mark) => mark.key === view.mark && 'chosen' },
  );
}
