// Numbers, times and names for readers.

const MINUTE_S = 60;
const HOUR_S = 3600;
const DAY_S = 86400;

const WHOLE = new Intl.NumberFormat('en', { maximumFractionDigits: 0 });
const PRECISE = new Intl.NumberFormat('en', { maximumSignificantDigits: 4 });
const COMPACT = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 4 });

/** @param {number | null | undefined} value */
function number(value) {
  if (value == null || Number.isNaN(value)) return '–';
  if (value !== 0 && Math.abs(value) < 1e-6) return value.toExponential(2);
  return (Math.abs(value) >= 1000 ? WHOLE : PRECISE).format(value);
}

/**
 * For an axis.
 * @param {number} value
 */
function shortNumber(value) {
  return Math.abs(value) >= 1000 ? COMPACT.format(value) : number(value);
}

/** @param {number | null} share @param {boolean} signed */
function percent(share, signed = false) {
  if (share == null || Number.isNaN(share)) return '–';
  const digits = (100 * share).toFixed(signed || (share > 0 && share < 0.1) ? 1 : 0);
  return Number(digits) === 0 ? '0%' : `${signed && share > 0 ? '+' : ''}${digits}%`;
}

/**
 * "45s", "2m30s", "3d4h".
 * @param {number} seconds
 */
function clock(seconds) {
  let left = Math.round(seconds * 1000) / 1000;
  let text = '';
  for (const [unit, size] of Object.entries({ d: DAY_S, h: HOUR_S, m: MINUTE_S })) {
    if (left >= size) text += Math.floor(left / size) + unit;
    left %= size;
  }
  left = Math.round(left * 1000) / 1000;
  return left > 0 || !text ? `${text}${left}s` : text;
}

/** @param {number} amount @param {string} thing */
function count(amount, thing) {
  return `${number(amount)} ${thing}${amount === 1 ? '' : 's'}`;
}

/**
 * A summary figure's, or a metric's.
 * @param {string} name
 */
function unitOf(name) {
  if (name.endsWith('_s/s')) return 'seconds per second';
  if (name.endsWith('/s') || name.endsWith('_per_s')) return 'per second';
  if (name.endsWith('_s')) return 'seconds';
  if (/^(tuples_|backlog|queue_size)/.test(name)) return 'tuples';
  if (name.endsWith('_seconds')) return name.replace('_', '-');
  if (name === 'cost') return 'at the hosts’ prices';
  return name === 'parallelism' ? 'replicas' : '';
}

/** @param {number | null} mean @param {number | null} margin */
function estimate(mean, margin) {
  return margin == null ? number(mean) : `${number(mean)} ± ${number(margin)}`;
}

/**
 * "a=1, b=2".
 * @param {Members | null | undefined} members @param {string[]} leftOut
 */
function listed(members, leftOut = []) {
  /** @param {any} value */
  const show = (value) => {
    if (typeof value === 'number') return number(value);
    return typeof value === 'string' ? value.trim() : JSON.stringify(value);
  };
  return Object.entries(members ?? {})
    .filter(([name]) => !leftOut.includes(name))
    .map(([name, value]) => `${name}=${show(value)}`)
    .join(', ');
}

/** @param {(string | null | undefined | false)[]} parts */
function words(...parts) {
  return parts.filter((part) => part).join(' ');
}
