<!-- The host of the slow step goes down for good, and its PEs restart on the other. -->
<scenario name="host-failure" duration="60s" warmup="8s">
  <hosts name="h" count="2" cores="1"/>
  <platform latency="2ms" pe-start="3s" failure-detection="5s"/>
  <trace name="load" file="load.csv" values="rate"/>
  <application name="Shop">
    <operator name="orders" kind="Source" trace="load" host="h1"/>
    <operator name="price" kind="Work" input="orders" wait="gamma(15ms,5ms)" parallelism="3" queue="50"/>
    <operator name="out" kind="Sink" input="price" host="h1"/>
  </application>
  <faults><host-down at="20s" host="h2"/></faults>
</scenario>
