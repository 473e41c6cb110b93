<?xml version="1.0" encoding="UTF-8"?>
<!-- A load that steps up once. Whatever the faults, the autoscaler should catch up with it. -->
<scenario name="scaling" duration="30m" seed="1">
  <hosts name="h" count="2" cores="8"/>
  <platform pe-start="2s" rescale="10s" failure-detection="5s" metric-push="15s"/>
  <trace name="load" shape="step" base="0.5/s" peak="2/s" at="10m" for="20m" length="30m"/>

  <application name="Shop">
    <operator name="orders" kind="Source" trace="load" arrivals="even"/>
    <operator name="price" kind="Work" input="orders" wait="1s" queue="10" max-parallelism="16"/>
    <operator name="out" kind="Sink" input="price" queue="10"/>
  </application>

  <orchestrator policy="ds2" poll="30s">
    <param name="target" value="0.6"/>
  </orchestrator>

  <expect name="there is enough capacity at the end" min="3" sql="
    SELECT count(*) FROM pes WHERE pe = 'price' AND state = 'running' AND until_s = 1800"/>
</scenario>
