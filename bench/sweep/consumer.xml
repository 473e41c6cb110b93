<?xml version="1.0" encoding="UTF-8"?>
<!-- The work, hosts and times of scenarios/shelf.xml, as a Kafka consumer in a Deployment. -->
<scenario name="consumer" duration="18d" warmup="1h" objective="30s" seed="1">
  <hosts name="base" count="1" cores="8" slots="4" price="0.4/h"/>
  <hosts name="spare" count="15" cores="8" slots="4" price="0.4/h" boot="90s" idle="5m"/>
  <platform latency="200us" bandwidth="10Gbit/s" pe-start="5s" rescale="20s" pause="moved"/>

  <trace name="load" file="../../scenarios/autoscale.csv" values="count" peak="20000/s" loop="true"/>

  <application name="Shop">
    <operator name="price" kind="Source" trace="load" partitions="128" commit="5s"
              cost="exponential(1ms)" contention="0.002" parallelism="8" max-parallelism="64"/>
    <operator name="out" kind="Sink" input="price" pe="price"/>
  </application>

  <orchestrator policy="hpa"/>
</scenario>
