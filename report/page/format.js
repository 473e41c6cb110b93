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

/**
 * "15 days", "1.5 hours".
 * @param {number} seconds
 */
function roughly(seconds) {
  const units = Object.entries({ day: DAY_S, hour: HOUR_S, minute: MINUTE_S });
  const [unit, size] = units.find(([, length_s]) => seconds >= length_s) ?? ['second', 1];
  return count(Math.round((10 * seconds) / size) / 10, unit);
}

/** @param {number} amount @param {string} thing */
function count(amount, thing) {
  return `${number(amount)} ${thing}${amount === 1 ? '' : 's'}`;
}

/** @param {number} amount */
function money(amount) {
  if (Math.abs(amount) >= 100) return WHOLE.format(amount);
  return Math.abs(amount) < 1 ? number(amount) : amount.toFixed(2);
}

/**
 * "3 Mar 2025", "14:05" and, unless the minute is whole, "14:05:30". All in UTC.
 * @param {number} date_s since 1970
 */
function dateParts(date_s) {
  const [, day, month, year, time] = new Date(Math.round(date_s) * 1000).toUTCString().split(' ');
  return { day: `${Number(day)} ${month}`, year, time: time.replace(/:00$/, '') };
}

/**
 * A time in a run, as a date if the run has one.
 * @param {number} time_s @param {number | null} origin_s the date of its time 0
 */
function moment(time_s, origin_s) {
  if (origin_s == null) return clock(time_s);
  const { day, year, time } = dateParts(origin_s + time_s);
  return `${day} ${year}, ${time}`;
}

/** @param {number | null} mean @param {number | null} margin */
function estimate(mean, margin) {
  return margin == null ? number(mean) : `${number(mean)} ± ${number(margin)}`;
}

/**
 * "a=1, b=2". A text stays as it is.
 * @param {Members | string | null | undefined} members @param {string[]} leftOut
 */
function listed(members, leftOut = []) {
  if (typeof members === 'string') return members;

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
