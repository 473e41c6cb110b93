<?xml version="1.0" encoding="UTF-8"?>
<scenario name="@NAME@" warmup="1m" objective="5s" seed="1">
  <hosts name="h" count="8" cores="8" price="0.4/h"/>
  <platform latency="200us" bandwidth="10Gbit/s" pe-start="2s" rescale="10s"/>

  <!-- A generated day, in an hour. For your own load: file="orders.csv" values="count" -->
  <trace name="load" shape="daily" base="50/s" peak="600/s" period="1h" length="1h"/>

  <application name="Shop">
    <operator name="orders" kind="Source" trace="load"/>
    <operator name="price" kind="Work" input="orders" cost="exponential(10ms)"
              parallelism="2" max-parallelism="32"/>
    <operator name="out" kind="Sink" input="price"/>
  </application>

  <orchestrator policy="ds2" poll="15s">
    <param name="target" value="0.7"/>
  </orchestrator>

  <faults>
    <crash at="20m" operator="price"/>
  </faults>

  <expect summary="tuples_shed" max="0"/>
</scenario>
