// Unpacks the data, and draws the page.

const DARK = matchMedia('(prefers-color-scheme: dark)');

/** @param {HTMLElement[]} sections */
function drawHeader(sections) {
  const root = document.documentElement;
  const other = root.dataset.theme === 'dark' ? 'light' : 'dark';
  const links = sections.map((one) =>
    el('a', { href: `#${one.id}` }, one.getAttribute('aria-label')),
  );

  document.title = `${runScenario(results.runs[0])} · Spyhop`;
  refill(
    one('header'),
    el('strong', {}, 'Spyhop'),
    el('nav', {}, links),
    tools(
      liveTools(),
      button('theme', other === 'dark' ? 'Dark' : 'Light', () =>
        redraw(() => (root.dataset.theme = other)),
      ),
    ),
  );
  refill(
    one('footer'),
    `From ${results.database}, by Spyhop ${results.version}. ` +
      'Dates are in UTC, and other times count from a run’s start. Charts by dygraphs (MIT licence), layout by Graphviz.',
  );
}

/** Gives a function that finds the focused element again: by its id, or else by its place. */
function focusFinder() {
  const focused = document.activeElement;
  const home = focused?.closest('[id], header');
  if (!focused || !home) return () => null;

  const place = [...home.querySelectorAll('*')].indexOf(focused);
  return () => {
    const again = home.id ? document.getElementById(home.id) : home;
    return /** @type {HTMLElement | null} */ (again?.querySelectorAll('*')[place] ?? again);
  };
}

/**
 * Draws all of the page anew, after a change to the view or the results.
 * @param {() => unknown} change
 */
function redraw(change = () => {}) {
  const main = one('main');
  const findFocused = focusFinder();
  const scrolled = [...main.querySelectorAll('[id] > .scroll')].map((box) => ({
    id: box.parentElement?.id,
    left: box.scrollLeft,
    top: box.scrollTop,
  }));

  change();
  results = resultsInView();
  main.style.minHeight = `${main.offsetHeight}px`;
  charts.forEach((chart) => chart.graph?.destroy());
  charts = [];
  onceShown = [];

  const makers = [
    answerSection,
    tuningSection,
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
  findFocused()?.focus({ preventScroll: true });
}

async function start() {
  const packed = Uint8Array.from(atob(one('#data').textContent ?? ''), (c) => c.charCodeAt(0));
  const stream = /** @type {ReadableStream} */ (new Response(packed).body);
  const setTheme = () => (document.documentElement.dataset.theme = DARK.matches ? 'dark' : 'light');

  everything = await new Response(stream.pipeThrough(new DecompressionStream('gzip'))).json();
  DARK.addEventListener('change', () => redraw(setTheme));
  redraw(setTheme);
  one('main').removeAttribute('aria-busy');
  document.getElementById(location.hash.slice(1))?.scrollIntoView();
  if (isFollowing()) follow();
}

start();
