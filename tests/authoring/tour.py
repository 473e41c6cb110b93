"""Makes every call of the API on tour.xml, and checks each answer against the scenario."""

import math

import spyhop


class Tour(spyhop.Policy):
    params = [spyhop.Param("wait", "1m", type="duration"), spyhop.Param("on", True),
              spyhop.Param("mode", "b", choices=("a", "b")), spyhop.Param("count", 3, min=1)]

    def start(self, orca):
        assert orca.params == {"wait": 60, "on": True, "mode": "b", "count": 3}
        assert orca.applications() == ["Shop"]
        assert 0 <= orca.random() < 1
        assert orca.configure("fast", "Shop", params={"rate": "100/s"})
        assert orca.configure("spare", "Shop")
        assert orca.depend("spare", "fast", 10)
        assert not orca.depend("fast", "spare") and "cycle" in orca.problem()
        self.job = orca.submit("fast")
        self.seen = []
        orca.subscribe("epoch", "user", "pe_failure", "action_outcome")
        orca.subscribe("operator_metric", key="own", operator_name=["price"], metric="tuples_in")
        orca.timer("end", 95)
        assert orca.poll(9) == 9

    def inspect(self, orca):
        price = orca.find("operator", "price", self.job)
        assert [orca.info(op).name for op in orca.upstream(price) + orca.downstream(price)] == [
            "orders", "shed"]
        host = orca.info(orca.list("host")[1])
        assert (host.name, host.type, host.tags) == ("h2", "", ["general"])
        assert orca.info(orca.list("pe", price)[0]).phase == "running"
        assert math.isclose(orca.rate(price, "tuples_in"), 100, rel_tol=0.01)
        assert math.isnan(orca.value(price, "backlog"))

        survey = orca.survey(self.job)
        stage = survey["price"]
        assert survey.complete and stage.scalable and stage.parallelism == 1
        assert math.isclose(stage.busy, 0.5, rel_tol=0.01) and stage.bounded(2.1) == 3
        assert [(source.name, round(ratio)) for source, ratio in survey.inflows(stage)] == [
            ("orders", 1)]

    def act(self, orca):
        price, shed, out = (orca.find("operator", name) for name in ("price", "shed", "out"))
        orca.because("asked to", asked=1.5)
        assert orca.outcome(orca.rescale(price, 2)) == "pending"
        assert orca.outcome(orca.rescale(price, math.nan)) == "refused"
        orca.control(shed, "share", 0.25)
        orca.move(orca.list("pe", out)[0])
        orca.stop(orca.list("pe", shed)[0])
        orca.restart(orca.list("pe", shed)[0])
        orca.external("greet", "you")
        orca.status("note.txt", "é\n")
        orca.add_application("missing.xml")
        orca.hold(price)

    def event(self, orca, event):
        if event.kind == "operator_metric":
            assert event.keys == ["own"] and event.name == "tuples_in"
            assert orca.unsubscribe("own")
        elif event.kind == "epoch" and event.epoch in (3, 4):
            self.inspect(orca)
        elif event.kind == "user":
            assert (event.time_s, event.name, event.text) == (40, "go", 'é "x"')
            self.act(orca)
        elif event.kind == "action_outcome" and event.name == "external":
            assert (event.time_s, event.outcome, event.text) == (42, "done", "hello")
        elif event.kind == "pe_failure":
            assert (event.detected_s, event.epoch) == (75, 1)
            orca.restart(event.pe)
        elif event.kind == "timer":
            orca.cancel(self.job)
            orca.publish("kinds", len(set(self.seen)))
            print("the tour is over")
        self.seen.append(event.kind)
