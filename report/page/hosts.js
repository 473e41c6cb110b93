// The PEs of one time, on their hosts and sites.

/** @param {Snapshot} snapshot @param {Span} pe */
function drawPe(snapshot, pe) {
  const busy = snapshot.peBusy(pe);
  const several = (snapshot.units.get(keyOf(pe.site, pe.job, pe.pe))?.length ?? 0) > 1;
  const name = `${snapshot.jobs.size > 1 ? `${pe.job}/` : ''}${pe.pe}${several ? `[${pe.replica}]` : ''}`;
  const running = pe.state === 'running';
  return el(
    'li',
    { class: words(shadeOf(busy), !running && 'abnormal') },
    name,
    ' ',
    el('b', {}, running ? percent(busy) : pe.state),
  );
}

/** @param {Snapshot} snapshot */
function drawHosts(snapshot) {
  const sites = grouped([...snapshot.hosts, ...snapshot.pes], (span) => span.site);
  return [...sites].map(([site, spans]) => {
    const hosts = [...grouped(spans, (span) => span.host ?? '')]
      .sort(([a], [b]) => a.localeCompare(b, 'en', { numeric: true }))
      .map(([host, own]) => ({
        host,
        state: own.find((one) => one.job === null)?.state ?? 'up',
        pes: own.filter((one) => one.job !== null),
      }));
    const trouble = snapshot.siteState(site);
    const idle = hosts.filter(({ state, pes }) => state === 'up' && pes.length === 0);
    const cards = hosts
      .filter((host) => !idle.includes(host))
      .map(({ host, state, pes }) =>
        el(
          'div',
          { class: words('host', !['up', 'booting'].includes(state) && 'abnormal') },
          el('h4', {}, words(host || 'not placed', state !== 'up' && `(${state})`)),
          el(
            'ul',
            {},
            pes.map((pe) => drawPe(snapshot, pe)),
          ),
        ),
      );
    return el(
      'div',
      {},
      el(
        'h3',
        {},
        words(sites.size > 1 ? `Hosts of site ${site}` : 'Hosts', trouble && `(${trouble})`),
        el('small', {}, idle.length > 0 && `${count(idle.length, 'idle host')} not shown`),
      ),
      el('div', { class: 'hosts' }, cards),
    );
  });
}
