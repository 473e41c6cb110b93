<?xml version="1.0" encoding="UTF-8"?>
<!-- Shedding load. For four minutes 8 tuples a second come to an operator that can take 4. The
     policy drops what does not fit, and stops when the surge is over.
     For real: spyhop run shed.xml with a speed of 30. -->
<scenario name="shed" duration="9m" seed="1">
  <hosts name="h" count="1" cores="2"/>
  <platform metric-push="4s" failure-detection="1m"/>
  <trace name="load" shape="step" base="2/s" peak="8/s" at="2m" for="4m" length="9m"/>

  <application name="Lookup">
    <operator name="requests" kind="Source" trace="load" pe="front"/>
    <operator name="valve" kind="Shed" input="requests" pe="front"/>
    <operator name="lookup" kind="Work" input="valve" wait="250ms" queue="50" max-parallelism="1"/>
    <operator name="out" kind="Sink" input="lookup"/>
  </application>

  <orchestrator policy="shed" poll="8s">
    <param name="latency" value="10s"/>
  </orchestrator>

  <expect name="p99 latency during the surge, once the policy has acted" max="10" sql="
    SELECT avg(value) FROM metrics
    WHERE operator = 'out' AND name = 'latency_p99_s' AND time_s BETWEEN 200 AND 360"/>
  <!-- 960 of the surge's 1,920 tuples cannot be served. -->
  <expect summary="tuples_shed" min="850" max="1400"/>
  <expect name="tuples shed in the last 90 s" max="0" sql="
    SELECT max(value) - min(value) FROM metrics WHERE name = 'shed_tuples' AND time_s >= 450"/>
</scenario>
