// Keeps the page of `run --watch` up to date, and says how old it is.

const REFRESH_MS = 2000;
const REQUEST_TIMEOUT_MS = 60000;

/** No event tells that a list was closed without a choice, so a hold runs out. */
const HOLD_MS = 8000;

const live = {
  paused: false,
  heldUntil_ms: 0,
  shown_ms: Date.now(),
  /** requests in a row */
  failures: 0,
};

function isFollowing() {
  return everything.live && everything.runs.some((run) => run.status === 'running');
}

/** The run may have ended, or the way to it may be down. */
function isCutOff() {
  return live.failures > 1;
}

function liveText() {
  if (!isFollowing()) return 'Ended';

  const state = isCutOff() ? 'No answer; still asking' : live.paused ? 'Paused' : 'Live';
  return `${state} · ${clock(Math.round((Date.now() - live.shown_ms) / 1000))} old`;
}

/** For the header, which stays in view. */
function liveTools() {
  const pause = () => redraw(() => (live.paused = !live.paused));
  return [
    everything.live && el('span', { id: 'live', class: isCutOff() && 'bad' }, liveText()),
    isFollowing() && button('pause', live.paused ? 'Resume' : 'Pause', pause),
  ];
}

/** Not while the reader drags, has a list open or has text selected, unless it is the last. */
async function refresh() {
  const wasCutOff = isCutOff();
  const signal = /** @type {any} */ (AbortSignal).timeout(REQUEST_TIMEOUT_MS);
  /** @type {Results | null} */
  const fresh = await fetch('data', { signal })
    .then((response) => (response.ok ? response.json() : null))
    .catch(() => null);
  const isBusy = live.paused || Date.now() < live.heldUntil_ms || String(getSelection()) !== '';

  live.failures = fresh ? 0 : live.failures + 1;
  if (fresh && (!isBusy || fresh.runs[0].status !== 'running')) {
    live.shown_ms = Date.now();
    redraw(() => (everything = fresh));
  } else if (isCutOff() !== wasCutOff) {
    redraw();
  }
  if (isFollowing()) setTimeout(refresh, REFRESH_MS);
}

function follow() {
  const hold = () => (live.heldUntil_ms = Date.now() + HOLD_MS);
  const release = () => (live.heldUntil_ms = 0);
  /** @param {Event} event */
  const isAtList = ({ target }) => target instanceof HTMLSelectElement;

  addEventListener('pointerdown', hold, true);
  addEventListener('pointermove', (event) => event.buttons !== 0 && hold(), true);
  addEventListener('keydown', (event) => isAtList(event) && hold(), true);
  addEventListener('pointerup', (event) => isAtList(event) || release(), true);
  addEventListener('change', release, true);
  setInterval(() => (one('#live').textContent = liveText()), 1000);
  setTimeout(refresh, REFRESH_MS);
}
