<!-- An autoscaler follows a recorded load. -->
<scenario name="autoscaling" duration="120s" warmup="8s">
  <hosts name="h" count="2" cores="8"/>
  <platform latency="2ms" pe-start="3s" rescale="4s" metric-push="2s"/>
  <trace name="load" file="load.csv" values="rate"/>
  <application name="Shop">
    <operator name="orders" kind="Source" trace="load"/>
    <operator name="price" kind="Work" input="orders" wait="gamma(25ms,8ms)" queue="50"
              parallelism="2" max-parallelism="12"/>
    <operator name="out" kind="Sink" input="price"/>
  </application>
  <orchestrator policy="ds2" poll="15s"><param name="target" value="0.6"/></orchestrator>
</scenario>
