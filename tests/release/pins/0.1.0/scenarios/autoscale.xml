<!-- A shop whose pricing step calls a slow service, under a load that rises and falls.

     autoscale.csv is generated: twenty minutes of a wave from 9 to 39 orders a second. Any trace of
     counts can take its place, and the run then lasts as long as that one does.

     `price` waits rather than computes, so a real run fits on a small machine, even sped up. -->
<scenario name="autoscale" seed="1">
  <hosts name="h" count="2" cores="8"/>
  <platform latency="200us" pe-start="2s" rescale="5s" failure-detection="1m"/>
  <trace name="load" file="autoscale.csv" values="count" scale="1"/>

  <application name="Shop">
    <operator name="orders" kind="Source" trace="load"/>
    <operator name="price" kind="Work" input="orders" wait="gamma(120ms,40ms)" queue="100"
              parallelism="2" max-parallelism="32"/>
    <operator name="out" kind="Sink" input="price"/>
  </application>

  <orchestrator policy="ds2" poll="15s">
    <param name="target" value="0.7"/>
  </orchestrator>
</scenario>
