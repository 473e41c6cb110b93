// The stretch of time that the timeline shows.

const NARROWEST_WINDOW_S = 0.01;

/**
 * Zooms by `factor`, and moves by `shift` of its width.
 * @param {number} end_s @param {number} factor @param {number} shift
 */
function moveWindow(end_s, factor, shift) {
  const [from, to] = view.window ?? [0, end_s];
  const width = Math.min(end_s, Math.max(NARROWEST_WINDOW_S, (to - from) * factor));
  const left = Math.max(0, Math.min(end_s - width, (from + to - width) / 2 + shift * width));
  setWindow(end_s, left, left + width);
}

/** @param {number} end_s @param {number} from @param {number} to */
function setWindow(end_s, from, to) {
  redraw(() => {
    view.window = from <= 0 && to >= end_s ? null : [from, to];
    view.places.marks = 0;
  });
}

/** @param {number} end_s */
function windowMoves(end_s) {
  return [
    { key: '+', text: 'Zoom in', act: () => moveWindow(end_s, 0.5, 0) },
    { key: '-', text: 'Zoom out', act: () => moveWindow(end_s, 2, 0) },
    { key: 'ArrowLeft', text: '←', label: 'Move left', act: () => moveWindow(end_s, 1, -0.25) },
    { key: 'ArrowRight', text: '→', label: 'Move right', act: () => moveWindow(end_s, 1, 0.25) },
    { key: '0', text: 'All', act: () => setWindow(end_s, 0, end_s) },
  ];
}

/**
 * A drag along the y axis zooms only its own chart.
 * @param {number} end_s
 */
function zoomFollower(end_s) {
  return (/** @type {number} */ from, /** @type {number} */ to) => {
    const [was_from, was_to] = view.window ?? [0, end_s];
    if (from !== was_from || to !== was_to) setTimeout(() => setWindow(end_s, from, to));
  };
}
