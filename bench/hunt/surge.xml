<?xml version="1.0" encoding="UTF-8"?>
<!-- A surge that only the cheap operator can take. Whatever the faults, the switch should stay
     where the policy has put it. -->
<scenario name="surge" duration="40m" seed="1">
  <hosts name="h" count="3" cores="2"/>
  <platform pe-start="2s" failure-detection="5s" metric-push="15s"/>
  <trace name="load" shape="step" base="0.2/s" peak="1/s" at="10m" for="4m" length="40m"/>

  <application name="Classify">
    <operator name="feed" kind="Source" trace="load" arrivals="even" pe="front"/>
    <operator name="choose" kind="Split" input="feed" by="switch" pe="front"/>
    <operator name="accurate" kind="Work" input="choose:0" wait="2s" queue="10"/>
    <operator name="cheap" kind="Work" input="choose:1" wait="100ms" queue="10"/>
    <operator name="out" kind="Sink" input="accurate cheap"/>
  </application>

  <orchestrator policy="switch" poll="15s">
    <param name="latency" value="10s"/>
  </orchestrator>

  <expect name="the switch is where it was put" after="fault" within="80s" max="0" signal="
    SELECT time_s, abs(value - coalesce(
        (SELECT detail ->> 'argument' FROM actions
         WHERE kind = 'control' AND actions.time_s &lt; metrics.time_s ORDER BY seq DESC LIMIT 1), 0))
        * NOT EXISTS (SELECT 1 FROM actions WHERE kind = 'control'
                      AND metrics.time_s - actions.time_s BETWEEN 0 AND 30)
    FROM metrics WHERE name = 'port'"/>
</scenario>
