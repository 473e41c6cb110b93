// What passed between sites: traffic, refusals and the ledger.

const MEGABYTE = 1e6;

/** @param {Federation} federation */
function hasFederationRows({ links, answers, charges, events }) {
  return links.length + answers.length + charges.length + events.length > 0;
}

/**
 * Sites report what they sent from time to time, so totals are exact where rates would not be.
 * @param {Detail} detail @param {Federation} federation
 */
function trafficChart(detail, { flows, step_s }) {
  const end_s = durationOf(detail);
  const xs = Array.from({ length: Math.ceil(end_s / step_s) }, (_, i) =>
    Math.min(end_s, (i + 1) * step_s),
  );
  const links = [...grouped(flows, (flow) => `${flow.site} → ${flow.to_site}`)];
  const series = links.map(([label, own], i) => {
    const sent = new Map(own.map((flow) => [flow.step, flow.bytes]));
    let bytes = 0;
    const ys = xs.map((_, step) => (bytes += sent.get(step) ?? 0) / MEGABYTE);
    return { label, ink: `series-${i}`, dash: i, xs, ys };
  });
  const plan = { id: 'traffic', title: 'Sent so far, on the busiest links', unit: 'megabytes' };
  const paint = backdropOf(marksOf([detail]), 0);
  return (
    series.length > 0 &&
    new Chart({
      ...plan,
      series,
      range: [0, end_s],
      origin_s: originOf(detail.run_id),
      height: 200,
      paint,
    }).element
  );
}

/**
 * A table of these members, unless there are no rows.
 * @param {Detail} detail @param {string} id @param {string} title @param {Members[]} rows
 * @param {string[]} names
 */
function memberTable(detail, id, title, rows, names) {
  /** @type {Column<Members>[]} */
  const columns = names.map((name) => ({
    title: name,
    value: (row) => (name === 'detail' ? listed(row.detail) : (row[name] ?? '')),
    show: name === 'time_s' ? (row) => momentIn(detail, row.time_s) : undefined,
  }));
  return (
    rows.length > 0 &&
    table(id, title, rows, columns, { classOf: (row) => row.outcome === 'refused' && 'bad' })
  );
}

function federationSection() {
  const details = results.details
    .filter((one) => one.federation && hasFederationRows(one.federation))
    .reverse();
  const detail = chosen('federations', details);
  if (!detail?.federation) return null;

  const { links, answers, charges, balances, events, answer_count, refusal_count, most_rows } =
    detail.federation;
  const cut = [links, answers, charges, events].some((rows) => rows.length >= most_rows);
  return section(
    'federation',
    'Federation',
    tools(
      placeChooser(
        'federations',
        'Run',
        details.map((one) => runName(one.run_id)),
      ),
    ),
    el(
      'p',
      {},
      `In ${runName(detail.run_id)}, sites refused ${number(refusal_count)} of ${count(answer_count, 'request')}.`,
    ),
    trafficChart(detail, detail.federation),
    memberTable(detail, 'links', 'Traffic', links, ['site', 'to_site', 'kind', 'bytes', 'tuples']),
    memberTable(detail, 'answers', 'Requests, refused ones first', answers, [
      'time_s',
      'times',
      'requester',
      'site',
      'request',
      'subject',
      'outcome',
      'term',
    ]),
    memberTable(detail, 'ledger', 'Ledger', charges, [
      'payer',
      'payee',
      'reason',
      'entries',
      'amount',
      'currency',
    ]),
    memberTable(detail, 'balances', 'What each site is owed, less what it owes', balances, [
      'site',
      'amount',
      'currency',
    ]),
    memberTable(detail, 'events', 'What happened', events, [
      'time_s',
      'site',
      'kind',
      'subject',
      'peer',
      'detail',
    ]),
    cut && note(`A table ends at ${number(most_rows)} rows; ‘spyhop export’ gives all.`),
  );
}
