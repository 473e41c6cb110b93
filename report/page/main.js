// Unpacks the data, draws the page, and keeps a live one up to date.

const REFRESH_MS = 2000;
const DARK = matchMedia('(prefers-color-scheme: dark)');

let pointerIsDown = false;

function isFollowing() {
  return results.live && !view.ended && results.runs.some((run) => run.status === 'running');
}

/** @param {HTMLElement[]} sections */
function drawHeader(sections) {
  const root = document.documentElement;
  const other = root.dataset.theme === 'dark' ? 'light' : 'dark';
  const scenarios = distinct(results.runs.map((run) => run.scenario)).join(', ');
  const links = sections.map((one) =>
    el('a', { href: `#${one.id}` }, one.getAttribute('aria-label')),
  );
  const pause = () => redraw(() => (view.paused = !view.paused));

  document.title = `${scenarios} · Spyhop`;
  refill(
    one('header'),
    el('strong', {}, 'Spyhop'),
    el('nav', {}, links),
    tools(
      isFollowing() && button('pause', view.paused ? 'Resume' : 'Pause', pause),
      button('theme', other === 'dark' ? 'Dark' : 'Light', () =>
        redraw(() => (root.dataset.theme = other)),
      ),
    ),
  );
  refill(
    one('footer'),
    `From ${results.database}, by Spyhop ${results.version}. ` +
      'Times are scenario time. Charts by dygraphs (MIT licence), layout by Graphviz.',
  );
}

/**
 * Draws all of the page anew, after a change to the view or the results.
 * @param {() => unknown} change
 */
function redraw(change = () => {}) {
  const main = one('main');
  const focused = document.activeElement?.id;
  const scrolled = [...main.querySelectorAll('[id] > .scroll')].map((box) => ({
    id: box.parentElement?.id,
    left: box.scrollLeft,
    top: box.scrollTop,
  }));

  change();
  main.style.minHeight = `${main.offsetHeight}px`;
  charts.forEach((chart) => chart.graph?.destroy());
  charts = [];
  onceShown = [];

  const makers = [
    answerSection,
    timelineSection,
    graphSection,
    comparisonSection,
    rankingSection,
    federationSection,
    runsSection,
  ];
  const sections = makers.flatMap((make) => make() ?? []);
  drawHeader(sections);
  refill(main, sections);
  onceShown.forEach((finish) => finish());

  main.style.minHeight = '';
  for (const { id, left, top } of scrolled) one(`#${id} > .scroll`)?.scrollTo(left, top);
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

/** Not while the reader drags, or has a list open. */
async function refresh() {
  const response = await fetch('data').catch(() => null);
  const fresh = response?.ok ? await response.json().catch(() => null) : null;
  const busy = view.paused || pointerIsDown || document.activeElement?.matches('select');

  if (!response) redraw(() => (view.ended = true));
  else if (fresh && (!busy || fresh.runs[0].status !== 'running')) redraw(() => (results = fresh));
  if (isFollowing()) setTimeout(refresh, REFRESH_MS);
}

async function start() {
  const packed = Uint8Array.from(atob(one('#data').textContent ?? ''), (c) => c.charCodeAt(0));
  const stream = /** @type {ReadableStream} */ (new Response(packed).body);
  const follow = () => (document.documentElement.dataset.theme = DARK.matches ? 'dark' : 'light');

  results = await new Response(stream.pipeThrough(new DecompressionStream('gzip'))).json();
  DARK.addEventListener('change', () => redraw(follow));
  addEventListener('pointerdown', () => (pointerIsDown = true));
  addEventListener('pointerup', () => (pointerIsDown = false));
  addEventListener('pointercancel', () => (pointerIsDown = false));
  redraw(follow);
  one('main').removeAttribute('aria-busy');
  document.getElementById(location.hash.slice(1))?.scrollIntoView();
  if (isFollowing()) setTimeout(refresh, REFRESH_MS);
}

start();
