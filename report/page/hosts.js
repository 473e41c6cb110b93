// The PEs of one moment, on their hosts and sites.

/** @param {Moment} moment @param {Spell} pe */
function drawPe(moment, pe) {
  const busy = moment.peBusy(pe);
  const several = (moment.units.get(keyOf(pe.site, pe.job, pe.pe))?.length ?? 0) > 1;
  const name = `${moment.jobs.size > 1 ? `${pe.job}/` : ''}${pe.pe}${several ? `[${pe.replica}]` : ''}`;
  const running = pe.state === 'running';
  return el(
    'li',
    { class: words(shadeOf(busy), !running && 'troubled') },
    name,
    ' ',
    el('b', {}, running ? percent(busy) : pe.state),
  );
}

/** @param {Moment} moment */
function drawHosts(moment) {
  const sites = grouped([...moment.hosts, ...moment.pes], (spell) => spell.site);
  return [...sites].map(([site, spells]) => {
    const hosts = [...grouped(spells, (spell) => spell.host ?? '')]
      .sort(([a], [b]) => a.localeCompare(b, 'en', { numeric: true }))
      .map(([host, own]) => ({
        host,
        state: own.find((one) => one.job === null)?.state ?? 'up',
        pes: own.filter((one) => one.job !== null),
      }));
    const idle = hosts.filter(({ state, pes }) => state === 'up' && pes.length === 0);
    const cards = hosts
      .filter((host) => !idle.includes(host))
      .map(({ host, state, pes }) =>
        el(
          'div',
          { class: words('host', state === 'down' && 'troubled') },
          el('h4', {}, words(host || 'not placed', state !== 'up' && `(${state})`)),
          el(
            'ul',
            {},
            pes.map((pe) => drawPe(moment, pe)),
          ),
        ),
      );
    return el(
      'div',
      {},
      el(
        'h3',
        {},
        sites.size > 1 ? `Hosts of site ${site}` : 'Hosts',
        el('small', {}, idle.length > 0 && `${count(idle.length, 'idle host')} not shown`),
      ),
      el('div', { class: 'hosts' }, cards),
    );
  });
}
