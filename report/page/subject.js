// What the page is about: one scenario at a time, and within it one tuning, ranking or run.

/** @typedef {{runs: Run[], tuning?: Tuning, group?: RunGroup}} Subject */

/** @param {Run} run */
function tuningOf(run) {
  return everything.tunings.find((one) => [one.today_id, one.best_id].includes(run.run_id));
}

/**
 * Jobs of one name are told apart by their files.
 * @param {Tuning} tuning
 */
function tunedScenario({ detail: { name, scenario } }) {
  const clashes = everything.tunings.some(
    ({ detail }) => detail.name === name && detail.scenario !== scenario,
  );
  return clashes ? `${name} (${scenario})` : name;
}

/**
 * A sweep may hold several scenarios against each other, and then goes by one of their names.
 * @param {Run | RunGroup} one
 */
function scenarioOf({ sweep_id, scenario }) {
  const sweep = sweep_id != null && everything.groups.find((one) => one.sweep_id === sweep_id);
  return sweep ? sweep.scenario : scenario;
}

/** @param {Run} run */
function runScenario(run) {
  const tuning = tuningOf(run);
  return tuning ? tunedScenario(tuning) : scenarioOf(run);
}

/** That of the newest run first. */
function scenarios() {
  return distinct(everything.runs.map(runScenario).reverse());
}

/** @returns {Results} */
function resultsInView() {
  const name = view.scenario ?? scenarios()[0];
  const runs = everything.runs.filter((run) => runScenario(run) === name);
  const ids = new Set(runs.map((run) => run.run_id));
  return {
    ...everything,
    runs,
    tunings: everything.tunings.filter((one) => ids.has(one.best_id)),
    groups: everything.groups.filter((one) => scenarioOf(one) === name),
    comparisons: everything.comparisons.filter((one) => ids.has(one.run_id)),
    details: everything.details.filter((one) => ids.has(one.run_id)),
  };
}

/** @param {string} scenario */
function chooseScenario(scenario) {
  const unset = { runs: null, window: null, mark: null, graphRun: null, graphTime_s: null };
  Object.assign(view, unset, { scenario, addedMetrics: [], operator: '', places: {} });
}

/** Newest first. A search's tuning stands for it only until its winners are checked. */
function answeringGroups() {
  /** @param {RunGroup} group */
  const isChecked = (group) =>
    group.rankings[0].stage === 'tuning' &&
    results.groups.some((other) => other !== group && other.sweep_id === group.sweep_id);
  return results.groups.filter((one) => !isChecked(one)).sort((a, b) => b.newest_id - a.newest_id);
}

/** @returns {Subject} */
function subjectOf() {
  const [tuning] = results.tunings;
  const [group] = answeringGroups();

  if (tuning && !(group?.newest_id > tuning.best_id))
    return { tuning, runs: distinct([tuning.today_id, tuning.best_id]).map(runOf) };
  if (!group) return { runs: results.runs.slice(-1) };

  /** @param {Run} run */
  const belongs = (run) => group.run_ids?.includes(run.run_id) ?? run.sweep_id === group.sweep_id;
  return { group, runs: results.runs.filter(belongs) };
}

/** Those of the subject, if it compares runs that have any. */
function subjectDetails() {
  const ids = subjectOf().runs.map((run) => run.run_id);
  const own = results.details.filter((detail) => ids.includes(detail.run_id));
  return ids.length > 1 && own.length > 0 ? own : results.details;
}
