// A sweep, or runs that faced the same: the Pareto front, and the ranking.

const POINT_RADIUS = 5;
const LABEL_HEIGHT = 13;

/** @param {RunGroup} group */
function groupName(group) {
  const ranking = group.rankings[0];
  const stage = { tuning: 'tuning', check: 'the winners, on what they were not tuned on' }[
    ranking.stage
  ];
  return [
    group.sweep_id != null && `Sweep ${group.sweep_id}`,
    stage,
    group.scenario,
    worldName(group.world),
    count(ranking.standings.length, 'candidate'),
  ]
    .filter((part) => part)
    .join(' · ');
}

/** @param {CanvasRenderingContext2D} context @param {number[][]} points */
function strokeThrough(context, points) {
  context.beginPath();
  points.forEach(([x, y]) => context.lineTo(x, y));
  context.stroke();
}

/**
 * The best are labelled first: with rank and name, or rank alone, as room allows.
 * @param {Rank[]} ranks @returns {Painter}
 */
function frontPainter(ranks) {
  return (context, graph) => {
    // A bar ends at the axis, since a logarithmic one has no place for zero or less.
    const [floor] = graph.yAxisRange();
    /** @param {Rank} one @param {number} dx @param {number} dy in margins */
    const at = (one, dx = 0, dy = 0) => [
      graph.toDomXCoord(Number(one.cost) + dx * Number(one.cost_margin)),
      graph.toDomYCoord(Math.max(floor, Number(one.objective) + dy * Number(one.objective_margin))),
    ];
    const front = ranks.filter((one) => one.pareto).sort((a, b) => Number(a.cost) - Number(b.cost));
    const points = ranks.map((one) => at(one));
    const area = graph.getArea();
    /** @type {number[][]} left, baseline and right */
    const labelled = [];

    context.strokeStyle = colour('series-0');
    context.setLineDash([4, 4]);
    strokeThrough(
      context,
      front.map((one) => at(one)),
    );
    context.setLineDash([]);
    context.font = `12px ${getComputedStyle(document.body).fontFamily}`;
    for (const one of ranks) {
      const [x, y] = at(one);
      context.strokeStyle = colour(one.pareto ? 'series-0' : 'faint');
      context.fillStyle = colour(one.pareto ? 'series-0' : 'paper');
      strokeThrough(context, [at(one, -1, 0), at(one, 1, 0)]);
      strokeThrough(context, [at(one, 0, -1), at(one, 0, 1)]);
      context.beginPath();
      context.arc(x, y, POINT_RADIUS, 0, 2 * Math.PI);
      context.fill();
      context.stroke();

      const [left, base] = [x + POINT_RADIUS + 2, y - POINT_RADIUS - 2];
      const text = [`${one.rank} ${one.candidate}`, String(one.rank)].find((wanted, i) => {
        const right = left + context.measureText(wanted).width + LABEL_HEIGHT / 2;
        const hides = points.some(([u, v]) => u > x && u < right && Math.abs(v - y) < LABEL_HEIGHT);
        const clashes = labelled.some(
          ([u, v, w]) => u < right && left < w && Math.abs(v - base) < LABEL_HEIGHT,
        );
        return !clashes && (i > 0 || (!hides && right < area.x + area.w));
      });
      if (!text) continue;
      context.fillStyle = colour('ink');
      context.fillText(text, left, base);
      labelled.push([left, base, left + context.measureText(text).width]);
    }
  };
}

/**
 * From zero or the least, to a little past the most.
 * @param {number[][]} estimates @param {boolean} fromZero
 */
function spanOf(estimates, fromZero) {
  const least = fromZero ? 0 : Math.min(...estimates.map(([mean, margin]) => mean - margin));
  const most = Math.max(...estimates.map(([mean, margin]) => mean + margin));
  const room = 0.08 * (most - least || most || 1);
  return [Math.max(0, least - room), most + (fromZero ? room : 2 * room)];
}

/** @param {Ranking} ranking */
function frontChart(ranking) {
  const ranks = ranking.standings.filter(
    (one) => !one.failed && one.cost != null && one.objective != null,
  );
  if (ranks.length < 2) return null;

  const objectives = ranks.map((one) => [Number(one.objective), Number(one.objective_margin)]);
  const means = objectives.map(([mean]) => mean);
  const [least, most] = [Math.min(...means), Math.max(...means)];
  const logscale = least > 0 && most / least > 30;
  return new Chart({
    id: 'front',
    title: `Pareto front: ${labelOf(ranking.objective_figure).toLowerCase()}`,
    unit: words(unitOf(ranking.objective_figure), logscale && '(logarithmic)'),
    xTitle: labelWithUnit(ranking.cost_figure),
    key: '● on the front  ○ beaten in both; numbers are ranks, bars 95% intervals',
    series: [],
    height: 300,
    range: spanOf(
      ranks.map((one) => [Number(one.cost), Number(one.cost_margin)]),
      false,
    ),
    paint: frontPainter(ranks),
    hover: () => {},
    options: {
      valueRange: logscale
        ? [least / 2, 2 * Math.max(...objectives.map(([mean, margin]) => mean + margin))]
        : spanOf(objectives, true),
      yRangePad: 20,
      interactionModel: {},
      axes: {
        x: { ticker: Dygraph.numericLinearTicks, axisLabelFormatter: shortNumber },
        y: { logscale, drawGrid: false, pixelsPerLabel: 36 },
      },
    },
  }).element;
}

/** @param {Ranking} ranking */
function rankingTable(ranking) {
  /**
   * @param {string} title @param {keyof Rank} mean @param {keyof Rank} margin
   * @returns {Column<any>[]}
   */
  const pair = (title, mean, margin) => [
    { title, value: (one) => one[mean], show: (one) => estimate(one[mean], one[margin]) },
    { title: `${title} margin`, value: (one) => one[margin], saved: true },
  ];
  const replays = ranking.standings.some((one) => one.tuples_replayed);
  return table(
    'standings',
    plainly(
      `Ranked by ${ranking.figure}, lowest first` +
        (ranking.bounds && `; a candidate must keep ${ranking.bounds}`) +
        (isUnfinished(ranking) ? '; unfinished' : ''),
    ),
    ranking.standings,
    [
      { title: 'rank', value: (one) => one.rank },
      { title: 'candidate', value: (one) => one.candidate },
      ...pair(ranking.figure, 'mean', 'margin'),
      ...pair('minus the first’s', 'gap', 'gap_margin'),
      ...(ranking.figure === ranking.cost_figure
        ? []
        : pair(ranking.cost_figure, 'cost', 'cost_margin')),
      ...(ranking.figure === ranking.objective_figure
        ? []
        : pair(ranking.objective_figure, 'objective', 'objective_margin')),
      { title: replays ? 'lost or replayed' : 'lost', value: (one) => one.tuples_lost },
      { title: 'shed', value: (one) => one.tuples_shed },
      { title: 'remark', value: (one) => one.remark },
    ],
    { size: 20 },
  );
}

function rankingSection() {
  const groups = distinct([...answeringGroups(), ...results.groups]);
  const group = chosen('groups', groups);
  if (!group) return null;

  const ranking = chosen('traces', group.rankings);
  return section(
    'ranking',
    'Ranking',
    tools(
      placeChooser('groups', 'Of', groups.map(groupName)),
      placeChooser(
        'traces',
        'Trace',
        group.rankings.map((one) => one.trace ?? 'all'),
      ),
    ),
    paragraph(plainly(ranking.verdict), confidenceOf(ranking)),
    frontChart(ranking),
    rankingTable(ranking),
  );
}
