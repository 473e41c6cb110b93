<?xml version="1.0" encoding="UTF-8"?>
<!-- As much of the core as one small job can reach: keys, partitions, a fan-out, short queues, a
     stream between jobs, hosts that boot, and a load that makes any autoscaler act. -->
<scenario name="core" duration="15m" seed="1">
  <hosts name="h" count="2" cores="4" slots="3"/>
  <hosts name="spare" count="2" cores="4" boot="15s" idle="30s"/>
  <platform latency="1ms" pe-start="3s" rescale="8s" restore="1MB/s" metric-push="5s"/>
  <trace name="load" shape="step" base="1/s" peak="5/s" at="2m" for="4m" length="15m"/>

  <application name="Front">
    <operator name="orders" kind="Source" trace="load" arrivals="even" keys="zipf(50,0.5)"
              partitions="4" cost="100ms" max-parallelism="4"/>
    <operator name="price" kind="Work" input="orders" cost="gamma(400ms,150ms)" route="key"
              key-groups="16" state="2MB" queue="8" max-parallelism="8"/>
    <operator name="log" kind="Sink" input="orders" queue="4"/>
    <operator name="priced" kind="Export" input="price" stream="priced" queue="8"/>
  </application>
  <application name="Back">
    <operator name="incoming" kind="Import" stream="priced" queue="8" pe="back"/>
    <operator name="ship" kind="Work" input="incoming" wait="20ms" threaded="true" pe="back"/>
    <operator name="out" kind="Sink" input="ship" queue="8"/>
  </application>

  <orchestrator poll="10s"/>
  <expect name="output resumes" metric="tuples_in" operator="out" min="0.01/s" after="fault rescale"
          within="3m"/>
</scenario>
