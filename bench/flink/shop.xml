<!-- The job that twin.py watches. It waits rather than computes, so it needs almost no core. -->
<scenario name="shop">
  <platform metric-push="2s"/>
  <trace name="load" file="watched.csv" values="rate"/>
  <application name="Shop">
    <operator name="orders" kind="Source" trace="load" partitions="4" keys="uniform(100000)"/>
    <operator name="parse" kind="Work" input="orders" wait="exponential(4ms)" selectivity="0.8"
              max-parallelism="16"/>
    <operator name="enrich" kind="Work" input="parse" wait="exponential(10ms)" key-groups="120"
              parallelism="2" max-parallelism="24"/>
    <operator name="out" kind="Sink" input="enrich"/>
  </application>
  <orchestrator poll="10s"/>
</scenario>
