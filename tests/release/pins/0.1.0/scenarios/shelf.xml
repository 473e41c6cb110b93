<?xml version="1.0" encoding="UTF-8"?>
<!-- A Flink-like job for ranking autoscalers: a rescale pauses all of it, hosts are rented by the
     hour and take time to boot, and replicas get in each other's way. Meant for the flow engine. -->
<scenario name="shelf" duration="18d" warmup="1h" objective="30s" seed="1">
  <hosts name="base" count="1" cores="8" slots="4" price="0.4/h"/>
  <hosts name="spare" count="15" cores="8" slots="4" price="0.4/h" boot="90s" idle="5m"/>
  <platform latency="200us" bandwidth="10Gbit/s" pe-start="5s" rescale="20s" pause="job"/>

  <!-- Generated. Any file given for it is scaled to the same peak. -->
  <trace name="load" file="autoscale.csv" values="count" peak="20000/s" loop="true"/>

  <application name="Shop">
    <operator name="orders" kind="Source" trace="load" partitions="128"/>
    <operator name="price" kind="Work" input="orders" cost="exponential(1ms)" contention="0.002"
              parallelism="8" max-parallelism="64"/>
    <operator name="out" kind="Sink" input="price"/>
  </application>

  <orchestrator policy="ds2" poll="15s"/>
</scenario>
