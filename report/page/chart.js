// One chart, drawn by dygraphs, with a legend of our own. It saves as an image or as CSV.

const Y_AXIS_WIDTH = 48;
const PICTURE_SCALE = 2;
const DASHES = [null, [7, 3], [2, 3], [9, 3, 2, 3]];
const TIME_STEPS_S = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800].concat(
  [1, 2, 3, 6, 12, 24, 48, 168, 336, 672, 2184, 8760].map((hours) => hours * HOUR_S),
);

/**
 * `ink` names a colour. NaN in `ys` is a gap. `peaks` are drawn faintly above them.
 * @typedef {{label: string, ink: string, dash?: number, xs: number[], ys: number[],
 *            peaks?: number[] | null}} Series
 * @typedef {(context: CanvasRenderingContext2D, graph: Dygraph) => void} Painter
 * @typedef {{id: string, title: string, unit: string, series: Series[], range: number[],
 *            height?: number, paint?: Painter, key?: string, options?: Members,
 *            xTitle?: string, hover?: (x: number) => void, origin_s?: number | null,
 *            remove?: () => void}} ChartPlan
 */

/** @type {Chart[]} */
let charts = [];

/**
 * Dates, if time 0 has one and the steps are whole seconds.
 * @param {number | null | undefined} origin_s
 */
function timeTicker(origin_s) {
  return (/** @type {number} */ min, /** @type {number} */ max, /** @type {number} */ pixels) => {
    const least_s = ((max - min) * 76) / pixels;
    const round_s = TIME_STEPS_S.find((size) => size >= least_s);
    const step_s = least_s > 0.1 && round_s ? round_s : 10 ** Math.ceil(Math.log10(least_s));
    const isDated = origin_s != null && step_s >= 1;
    const shift_s = isDated ? origin_s : 0;
    const ticks = [];

    for (let i = Math.ceil((min + shift_s) / step_s); i * step_s <= max + shift_s; i++) {
      const { day, time } = dateParts(i * step_s);
      const date = time === '00:00' ? day : time;
      ticks.push({ v: i * step_s - shift_s, label: isDated ? date : clock(i * step_s) });
    }
    return ticks;
  };
}

/**
 * The place of the first of the sorted `xs` that is at least `x`.
 * @param {number[]} xs @param {number} x
 */
function placeOf(xs, x) {
  let [low, high] = [0, xs.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (xs[middle] < x) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** @param {Series} series */
function swatch(series) {
  const dashes = DASHES[(series.dash ?? 0) % DASHES.length]?.join(' ');
  const line = { x2: 22, y1: 4, y2: 4, stroke: colour(series.ink), 'stroke-width': 3 };
  return svg('svg', { width: 22, height: 8 }, svg('line', { ...line, 'stroke-dasharray': dashes }));
}

class Chart {
  /** @param {ChartPlan} plan */
  constructor(plan) {
    this.plan = plan;
    /** @type {Dygraph | null} */
    this.graph = null;
    this.readings = plan.series.map(() => el('b'));
    this.cursor = el('div', { class: 'cursor', hidden: '' });
    this.plot = el('div', { class: 'plot', style: `height: ${plan.height ?? 150}px` });
    this.plot.addEventListener('pointermove', (event) => this.pointAt(this.xOf(event)));
    this.plot.addEventListener('pointerleave', () => this.pointAt(NaN));
    this.plot.addEventListener('dblclick', () =>
      this.graph?.updateOptions({
        dateWindow: plan.range,
        valueRange: plan.options?.valueRange ?? null,
      }),
    );

    const legend = plan.series.map((series, i) =>
      el('li', {}, swatch(series), series.label, this.readings[i]),
    );
    const label = (/** @type {string} */ as) => ({ 'aria-label': `Save ${plan.title} as ${as}` });
    this.element = el(
      'figure',
      { id: plan.id, class: 'chart' },
      el(
        'figcaption',
        {},
        el('h3', {}, plan.title, el('small', {}, plan.unit)),
        el('ul', { class: 'legend' }, legend, plan.key && el('li', {}, plan.key)),
        tools(
          button(`${plan.id}-png`, 'Image', () => savePicture(plan.title, [this]), label('image')),
          plan.series.length > 0 &&
            button(`${plan.id}-csv`, 'CSV', () => this.save(), label('CSV')),
          plan.remove &&
            button(`${plan.id}-remove`, 'Remove', plan.remove, {
              'aria-label': `Remove ${plan.title}`,
            }),
        ),
      ),
      el(
        'div',
        { class: 'frame', role: 'img', 'aria-label': words(plan.title, plan.unit) },
        this.plot,
        this.cursor,
      ),
      plan.xTitle && el('div', { class: 'x-title' }, plan.xTitle),
    );
    charts.push(this);
    onceShown.push(() => this.draw());
  }

  /** Peaks come first, so that they lie underneath. */
  columns() {
    const series = this.plan.series;
    const peaks = series.flatMap((one) => (one.peaks ? [{ ...one, ys: one.peaks }] : []));
    return [
      ...peaks.map((one) => ({ ...one, label: `${one.label} (peak)`, faint: true })),
      ...series.map((one) => ({ ...one, faint: false })),
    ];
  }

  /** Over the xs of all series. null is where a series has no point, which is not a gap. */
  rows() {
    const columns = this.columns();
    const xs = distinct(this.plan.series.flatMap((one) => one.xs)).sort((a, b) => a - b);
    /** @type {(number | null)[][]} */
    const rows = xs.map((x) => [x, ...columns.map(() => null)]);
    columns.forEach((column, c) =>
      column.xs.forEach((x, i) => (rows[placeOf(xs, x)][c + 1] = column.ys[i])),
    );
    return rows;
  }

  save() {
    const { title, origin_s } = this.plan;
    const headings = ['time_s', ...this.columns().map((column) => column.label)];
    /** @param {(number | null)[]} row */
    const dated = (row) => [
      ...row,
      new Date(1000 * (Number(origin_s) + Number(row[0]))).toISOString(),
    ];

    saveCsv(
      title,
      origin_s == null
        ? [headings, ...this.rows()]
        : [[...headings, 'date'], ...this.rows().map(dated)],
    );
  }

  draw() {
    const { plan } = this;
    const columns = this.columns();
    const styles = columns.map((column) => ({
      color: colour(column.ink) + (column.faint ? '55' : ''),
      strokeWidth: column.faint ? 1 : 1.75,
      strokePattern: column.faint ? null : DASHES[(column.dash ?? 0) % DASHES.length],
    }));
    const rows = this.rows();
    const { mousedown } = Dygraph.defaultInteractionModel;

    // dygraphs puts labels into the page as markup, so it is told none of ours.
    const names = rows.length > 0 ? columns.map((_, i) => `s${i}`) : ['s0'];
    this.graph = new Dygraph(this.plot, rows.length > 0 ? rows : plan.range.map((x) => [x, null]), {
      labels: ['x', ...names],
      series: Object.fromEntries(styles.map((style, i) => [`s${i}`, style])),
      legend: 'never',
      dateWindow: plan.range,
      includeZero: true,
      connectSeparatedPoints: true,
      highlightCircleSize: 0,
      pointSize: 2,
      pixelRatio: Math.max(PICTURE_SCALE, devicePixelRatio),
      yRangePad: 4,
      rightGap: 14,
      gridLineColor: colour('rule'),
      gridLineWidth: 1,
      axisLineColor: colour('faint'),
      axisLabelFontSize: 12,
      interactionModel: { mousedown, willDestroyContextMyself: true },
      underlayCallback: (/** @type {any[]} */ ...[context, , graph]) => {
        context.save();
        plan.paint?.(context, graph);
        context.restore();
      },
      ...plan.options,
      axes: {
        x: {
          ticker: timeTicker(plan.origin_s),
          axisLabelWidth: 76,
          drawGrid: false,
          ...plan.options?.axes?.x,
        },
        y: {
          axisLabelWidth: Y_AXIS_WIDTH,
          axisLabelFormatter: shortNumber,
          pixelsPerLabel: 20,
          ...plan.options?.axes?.y,
        },
      },
    });
  }

  /** @param {MouseEvent} event */
  xOf(event) {
    return this.graph?.toDataXCoord(event.clientX - this.plot.getBoundingClientRect().left) ?? NaN;
  }

  /** @param {number} x */
  pointAt(x) {
    if (this.plan.hover) this.plan.hover(x);
    else this.read(x);
  }

  /**
   * Shows in the legend the values of the step that holds `x`; NaN clears them.
   * @param {number} x
   */
  read(x) {
    if (!this.graph) return;
    const [from, to] = this.graph.xAxisRange();
    const inside = x >= from && x <= to;
    this.cursor.hidden = !inside;
    this.cursor.style.left = `${inside ? this.graph.toDomXCoord(x) : 0}px`;
    this.plan.series.forEach((series, i) => {
      const place = placeOf(series.xs, x);
      const peak = series.peaks?.[place] ?? NaN;
      const text = words(number(series.ys[place]), peak > series.ys[place] && `↑${number(peak)}`);
      this.readings[i].textContent = inside ? text : '';
    });
  }
}

/**
 * Copies canvases, swatches and text to where they are on the page.
 * @param {string} title @param {Chart[]} parts
 */
function savePicture(title, parts) {
  const [scale, margin] = [PICTURE_SCALE, 12];
  const first = parts[0].element.getBoundingClientRect();
  const height = parts[parts.length - 1].element.getBoundingClientRect().bottom - first.top;
  const canvas = el('canvas', {
    width: Math.ceil(scale * (first.width + 2 * margin)),
    height: Math.ceil(scale * (height + 2 * margin)),
  });
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
  context.fillStyle = colour('paper');
  context.fillRect(0, 0, canvas.width, canvas.height);
  context.scale(scale, scale);
  context.translate(margin - first.left, margin - first.top);
  for (const { element } of parts) {
    element.querySelectorAll('canvas').forEach((layer) => {
      const box = layer.getBoundingClientRect();
      context.drawImage(layer, box.left, box.top, box.width, box.height);
    });
    element.querySelectorAll('line').forEach((line) => copyLine(context, line));
    copyTexts(context, element);
  }
  canvas.toBlob((blob) => save(title, 'png', blob));
}

/** @param {CanvasRenderingContext2D} context @param {SVGLineElement} line */
function copyLine(context, line) {
  const box = line.getBoundingClientRect();
  context.strokeStyle = line.getAttribute('stroke') ?? '';
  context.lineWidth = 3;
  context.setLineDash(line.getAttribute('stroke-dasharray')?.split(' ').map(Number) ?? []);
  context.beginPath();
  context.moveTo(box.left, box.top + box.height / 2);
  context.lineTo(box.right, box.top + box.height / 2);
  context.stroke();
}

/** @param {CanvasRenderingContext2D} context @param {Element} element */
function copyTexts(context, element) {
  const texts = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  const range = document.createRange();
  context.textBaseline = 'middle';
  while (texts.nextNode()) {
    const parent = /** @type {Element} */ (texts.currentNode.parentElement);
    const style = getComputedStyle(parent);
    range.selectNode(texts.currentNode);
    const box = range.getBoundingClientRect();
    if (parent.closest('button') || box.width === 0) continue;
    context.font = `${style.fontWeight} ${style.fontSize} ${style.fontFamily}`;
    context.fillStyle = style.color;
    context.fillText(texts.currentNode.textContent ?? '', box.left, box.top + box.height / 2);
  }
}
