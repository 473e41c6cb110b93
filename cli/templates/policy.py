"""spyhop sim SCENARIO --policy @NAME@.py --param target=0.6"""

import spyhop


class Mine(spyhop.Policy):
    """Keeps replicas near a target busy share"""

    params = [
        spyhop.Param("target", 0.6, "the share of time to be busy", min=0.05, max=1),
        spyhop.Param("slack", 0.2, "how far off is near enough", min=0, max=1),
    ]

    def start(self, orca: spyhop.Orca) -> None:
        orca.submit_all()
        orca.restart_failures()
        orca.subscribe("epoch")

    def event(self, orca: spyhop.Orca, event: spyhop.Event) -> None:
        target = orca.params["target"]
        for survey in map(orca.survey, orca.jobs()):
            if not survey.complete:
                orca.hold_for_metrics(survey.job)
                continue
            for stage in survey.stages:
                if stage.scalable and abs(stage.busy - target) >= orca.params["slack"]:
                    orca.because(f"its replicas are {stage.busy:.0%} busy")
                    orca.rescale(stage.id, stage.parallelism * stage.busy / target)
