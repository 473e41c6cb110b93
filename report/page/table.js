// Tables that come in pages, and save as CSV.

const ROWS_PER_PAGE = 12;

/** @typedef {string | number | null | undefined} Value */

/**
 * `value` is what is saved, and `show` what is shown if that differs. `saved` columns are only that.
 * A `title` that begins with a small letter is a name, and is shown as its label.
 * @template Row
 * @typedef {{title: string, value: (row: Row) => Value, show?: (row: Row) => Child,
 *            saved?: boolean}} Column
 */

/**
 * Text that a spreadsheet would take for a formula gets an apostrophe.
 * @param {Value} value
 */
function csvCell(value) {
  if (typeof value !== 'string') return Number.isFinite(value) ? String(value) : '';
  const text = /^[=+\-@\t\r]/.test(value) ? `'${value}` : value;
  return /[",;\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

/** @param {string} title @param {Value[][]} rows */
function saveCsv(title, rows) {
  const lines = rows.map((row) => row.map(csvCell).join(',') + '\n');
  save(title, 'csv', new Blob(lines, { type: 'text/csv' }));
}

/** @param {string} id @param {number} page @param {number} rowCount @param {number} size */
function pager(id, page, rowCount, size) {
  /** @param {string} text @param {number} to */
  const turn = (text, to) => {
    const possible = to >= 0 && to * size < rowCount;
    const act = () => possible && redraw(() => (view.places[id] = to));
    return button(`${id}-${text}`, text, act, { 'aria-disabled': String(!possible) });
  };
  const last = Math.min(rowCount, (page + 1) * size);
  const span = `${number(page * size + 1)}–${number(last)} of ${number(rowCount)}`;
  return [turn('Previous', page - 1), el('span', {}, span), turn('Next', page + 1)];
}

/**
 * @template Row
 * @param {string} id @param {string} title @param {Row[]} rows @param {Column<Row>[]} columns
 * @param {{size?: number, classOf?: (row: Row) => string | false}} options
 */
function table(id, title, rows, columns, { size = ROWS_PER_PAGE, classOf } = {}) {
  const page = Math.max(0, Math.min(view.places[id] ?? 0, Math.ceil(rows.length / size) - 1));
  const shown = columns.filter((column) => !column.saved);
  const numeric = shown.map((column) => rows.some((row) => typeof column.value(row) === 'number'));

  /** @param {Row} row @param {Column<Row>} column */
  const content = (row, column) => {
    const value = column.value(row);
    if (column.show) return column.show(row);
    return typeof value === 'string' ? value : number(value);
  };
  /** @param {'th' | 'td'} tag @param {(column: Column<Row>) => Child} of */
  const cells = (tag, of) =>
    shown.map((column, i) => el(tag, { class: numeric[i] && 'number' }, of(column)));
  const body = rows.slice(page * size, (page + 1) * size).map((row) =>
    el(
      'tr',
      { class: classOf?.(row) },
      cells('td', (one) => content(row, one)),
    ),
  );
  const saveAll = () =>
    saveCsv(title, [
      columns.map((column) => column.title),
      ...rows.map((row) => columns.map((column) => column.value(row))),
    ]);

  const head = el(
    'thead',
    {},
    el(
      'tr',
      {},
      cells('th', ({ title }) => (/^[a-z]/.test(title) ? labelWithUnit(title) : title)),
    ),
  );
  return el(
    'figure',
    { id },
    el(
      'figcaption',
      {},
      el('h3', {}, title),
      tools(
        rows.length > size && pager(id, page, rows.length, size),
        button(`${id}-csv`, 'CSV', saveAll, { 'aria-label': `Save ${title} as CSV` }),
      ),
    ),
    el('div', { class: 'scroll' }, el('table', {}, head, el('tbody', {}, body))),
  );
}
