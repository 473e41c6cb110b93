// The jobs of a run as a graph of operators, at a time that the reader chooses.

const LOAD_SHADES = 5;
const LETTER_WIDTH = 6.6;
const GRAPH_MARGIN = 6;

/**
 * The class for a share of time spent busy.
 * @param {number} busy
 */
function shadeOf(busy) {
  if (Number.isNaN(busy)) return 'load-none';
  return `load-${Math.max(0, Math.min(LOAD_SHADES - 1, Math.floor(busy * LOAD_SHADES)))}`;
}

/** @param {string} text @param {number} width */
function fitted(text, width) {
  const most = Math.floor(width / LETTER_WIDTH);
  return text.length > most ? `${text.slice(0, most - 1)}…` : text;
}

/** @param {Frame} frame @param {number} radius */
function rectangle([left, top, right, bottom], radius) {
  return svg('rect', { x: left, y: top, width: right - left, height: bottom - top, rx: radius });
}

/** @param {Snapshot} snapshot @param {Operator} operator @param {Frame} frame */
function drawOperator(snapshot, operator, frame) {
  const [left, top, right] = frame;
  const replicas = snapshot.replicas(operator);
  const busy = snapshot.has(operator) ? snapshot.busy(operator) : NaN;
  const abnormal = distinct(replicas.map((pe) => pe.state).filter((state) => state !== 'running'));
  const hosts = distinct(replicas.flatMap((pe) => pe.host ?? [])).join(' ');
  const load = abnormal.join(', ') || (Number.isNaN(busy) ? 'no report' : `${percent(busy)} busy`);
  const lines = [
    operator.operator,
    words(operator.kind, replicas.length > 1 && `×${replicas.length}`),
    snapshot.has(operator) ? words(load, hosts && `· ${hosts}`) : '',
  ];
  const hint = words(
    ...lines,
    `· PE ${operator.pe} · ${number(snapshot.metric(operator, 'tuples_in'))} tuples in per second`,
  );
  const classes = words(
    'operator',
    shadeOf(busy),
    !snapshot.has(operator) && 'absent',
    abnormal.length > 0 && 'abnormal',
  );

  return svg(
    'g',
    { class: classes },
    svg('title', {}, hint),
    rectangle(frame, 6),
    lines.map((text, i) =>
      svg(
        'text',
        { x: (left + right) / 2, y: top + 18 + 16 * i, class: i === 0 && 'name' },
        fitted(text, right - left),
      ),
    ),
  );
}

/** @param {Snapshot} snapshot @param {Layout['boxes'][number]} box */
function drawBox(snapshot, box) {
  const [left, top, right] = box.frame;
  const member = snapshot.detail.graph.operators.find(
    (one) => one.site === box.site && one.job === box.name,
  );
  const application =
    box.kind === 'job' &&
    !box.name.includes(member?.application ?? '') &&
    `(${member?.application})`;
  const state = box.kind === 'site' && snapshot.siteState(box.name);
  const title = words(
    { pe: 'PE', site: 'site' }[box.kind],
    box.name,
    application,
    state && `(${state})`,
  );
  const absent = box.kind !== 'site' && !snapshot.has(box);

  return svg(
    'g',
    { class: words('box', box.kind, absent && 'absent', state && 'abnormal') },
    rectangle(box.frame, 8),
    svg('text', { x: left + 8, y: top + 14 }, fitted(title, right - left - 12)),
  );
}

/** @param {Snapshot} snapshot @param {Layout['edges'][number]} edge */
function drawEdge(snapshot, { from, to, curve }) {
  const [tail, head] = [from, to].map((place) => snapshot.detail.graph.operators[place]);
  const classes = words(
    'edge',
    (tail.job !== head.job || tail.site !== head.site) && 'between',
    !(snapshot.has(tail) && snapshot.has(head)) && 'absent',
  );
  const d = `M${curve.slice(0, 2).join(' ')}C${curve.slice(2).join(' ')}`;
  return svg('path', { class: classes, d, 'marker-end': 'url(#arrow)' });
}

/** @param {Snapshot} snapshot @param {Layout} layout */
function drawGraph(snapshot, layout) {
  const [width, height] = layout.frame.slice(2).map((size) => size + 2 * GRAPH_MARGIN);
  const arrow = {
    id: 'arrow',
    viewBox: '0 0 7 7',
    refY: 3.5,
    markerWidth: 7,
    markerHeight: 7,
    orient: 'auto',
    markerUnits: 'userSpaceOnUse',
  };
  return svg(
    'svg',
    {
      class: 'graph',
      role: 'img',
      'aria-label': 'The graph of operators',
      viewBox: `${-GRAPH_MARGIN} ${-GRAPH_MARGIN} ${width} ${height}`,
      width,
      height,
      style: `--width: ${width}px`,
    },
    svg('marker', arrow, svg('path', { d: 'M0 0L7 3.5L0 7z' })),
    layout.boxes.map((box) => drawBox(snapshot, box)),
    layout.edges.map((edge) => drawEdge(snapshot, edge)),
    layout.nodes.map((frame, i) =>
      drawOperator(snapshot, snapshot.detail.graph.operators[i], frame),
    ),
  );
}

/** A file of its own has no style sheet, so each element takes its style along. */
function saveGraph() {
  const shown = one('svg.graph');
  const copy = /** @type {HTMLElement} */ (shown.cloneNode(true));
  const originals = shown.querySelectorAll('*');
  const properties = [
    'fill',
    'stroke',
    'stroke-width',
    'stroke-dasharray',
    'opacity',
    'font',
    'text-anchor',
  ];

  copy.querySelectorAll('*').forEach((element, i) => {
    const style = getComputedStyle(originals[i]);
    element.setAttribute(
      'style',
      properties.map((name) => `${name}: ${style.getPropertyValue(name)}`).join(';'),
    );
  });
  copy.setAttribute('style', `background: ${colour('paper')}`);
  save(
    'graph',
    'svg',
    new Blob([new XMLSerializer().serializeToString(copy)], { type: 'image/svg+xml' }),
  );
}

function loadKey() {
  const shades = Array.from({ length: LOAD_SHADES }, (_, i) =>
    el(
      'li',
      { class: `load-${i}` },
      `${(100 * i) / LOAD_SHADES}–${(100 * (i + 1)) / LOAD_SHADES}%`,
    ),
  );
  return el(
    'ul',
    { class: 'key', 'aria-label': 'Share of time busy' },
    shades,
    el('li', { class: 'load-none' }, 'no report'),
  );
}

function graphSection() {
  if (results.details.length === 0) return null;

  const detail =
    results.details.find((one) => one.run_id === view.graphRun) ??
    subjectDetails().reduce((newest, one) => (one.run_id > newest.run_id ? one : newest));
  const layout = view.graphByPe ? detail.graph.pe : detail.graph.composite;
  const end_s = durationOf(detail);
  const changes = changeTimes(detail);
  const [picture, hosts, when] = [
    el('div', { class: 'scroll' }),
    el('div', { class: 'sites' }),
    el('output'),
  ];
  const slider = el('input', {
    type: 'range',
    id: 'time',
    max: end_s,
    step: 'any',
    'aria-label': 'Moment',
  });
  let shown_s = 0;

  /**
   * Only these parts are drawn again, so that the slider can be dragged.
   * @param {number} time_s
   */
  const show = (time_s) => {
    const snapshot = new Snapshot(detail, time_s);
    shown_s = time_s;
    slider.value = String(time_s);
    slider.setAttribute('aria-valuetext', (when.textContent = momentIn(detail, snapshot.time_s)));
    refill(picture, layout && drawGraph(snapshot, layout));
    refill(hosts, drawHosts(snapshot));
  };
  /** @param {number | undefined} time_s */
  const go = (time_s) => time_s !== undefined && show((view.graphTime_s = time_s));
  slider.addEventListener('input', () => go(Number(slider.value)));

  // A live run's last step has no metrics yet.
  show(
    view.graphTime_s ??
      (isFollowing() ? Math.max(0, end_s - 3 * detail.operators.step_s) : fullestTime(detail)),
  );

  const missing = detail.graph.operators.length - (layout?.nodes.length ?? 0);
  return section(
    'graph',
    'Graph',
    tools(
      chooser(
        'graph-run',
        'Run',
        results.details.map((one) => runName(one.run_id)),
        results.details.indexOf(detail),
        (i) => ([view.graphRun, view.graphTime_s] = [results.details[i].run_id, null]),
      ),
      chooser(
        'graph-boxes',
        'Boxes',
        ['composites', 'PEs'],
        Number(view.graphByPe),
        (i) => (view.graphByPe = i === 1),
      ),
      layout &&
        button('graph-svg', 'Image', saveGraph, { 'aria-label': 'Save the graph as an image' }),
      loadKey(),
    ),
    tools(
      button('change-earlier', 'Earlier change', () => go(changes[placeOf(changes, shown_s) - 1])),
      button('change-later', 'Later change', () => go(changes[placeOf(changes, shown_s + 1e-9)])),
      slider,
      when,
    ),
    el('div', { id: 'picture' }, picture),
    hosts,
    note(
      words(
        `Colour is the share of time busy, over a step of ${clock(detail.operators.step_s)} for an operator`,
        `and ${clock(detail.replicas.step_s)} for a PE. Faded jobs do not exist at this moment.`,
        'A fault shows from when it strikes, which is before its site knows. A PE is a process that runs one replica.',
        detail.span_step_s > 0 &&
          `This run changed so often that moments are ${clock(detail.span_step_s)} apart.`,
        missing > 0 && `The graph leaves out ${count(missing, 'operator')}.`,
      ),
    ),
  );
}
