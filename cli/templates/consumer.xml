<?xml version="1.0" encoding="UTF-8"?>
<!-- A Kafka consumer in a Kubernetes Deployment. Replace the times and prices with your own, and
     give your ScaledObject or HorizontalPodAutoscaler as the policy. -->
<scenario name="@NAME@" warmup="10m" objective="1m" seed="1">
  <!-- One node is always there, and a node autoscaler adds the others. -->
  <hosts name="node" count="1" cores="4" price="0.2/h"/>
  <hosts name="spare" count="5" cores="4" price="0.2/h" boot="90s" idle="10m"/>

  <!-- "group" is an eager rebalance, which stops every consumer for `rescale`. For a cooperative
       one, write "moved". A dead consumer is noticed after the group's session.timeout.ms. -->
  <platform pause="group" rescale="5s" pe-start="30s" failure-detection="45s"/>

  <!-- A generated day, in two hours. For your own load: file="orders.csv" values="count" -->
  <trace name="load" shape="daily" base="50/s" peak="600/s" period="2h" length="2h"/>

  <!-- All that a pod does for a message is the source's `cost`, and its `wait` for other services. -->
  <application name="Orders">
    <operator name="consume" kind="Source" trace="load" partitions="24" commit="5s"
              cost="exponential(10ms)" request="1"/>
    <operator name="done" kind="Sink" input="consume" pe="consume"/>
  </application>

  <orchestrator policy="keda">
    <param name="lagThreshold" value="1000"/>
    <param name="minReplicaCount" value="1"/>
    <param name="maxReplicaCount" value="24"/>
  </orchestrator>
</scenario>
