"""Takes its first checkpoint when it likes, then two more at an interval."""

import spyhop


class Checkpointing(spyhop.Policy):
    def start(self, orca):
        job, = orca.submit_all()
        orca.checkpoint_every(job, 0)
        orca.subscribe("checkpoint")
        orca.timer("now", 23)

    def event(self, orca, event):
        if event.kind == "timer":
            orca.checkpoint(orca.jobs()[0])
        elif event.epoch == 1:
            assert event.detected_s == 23 and event.value >= 60e6
            orca.checkpoint_every(event.job, 7)
        elif event.epoch == 3:
            orca.checkpoint_every(event.job, 0)
