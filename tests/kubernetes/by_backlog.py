"""Gives the operator `work` three replicas once tuples wait. The same file runs in every world."""

import spyhop


class ByBacklog(spyhop.Policy):
    def start(self, orca):
        orca.submit_all()
        orca.subscribe("epoch")

    def event(self, orca, event):
        for survey in map(orca.survey, orca.jobs()):
            if survey["work"].parallelism < 3 and survey.lag > 100:
                orca.rescale(survey["work"].id, 3)
