<?xml version="1.0" encoding="UTF-8"?>
<!-- A Flink job under the Flink Kubernetes Operator. Replace the times and prices with your own, and
     give your FlinkDeployment as the policy. `spyhop twin` measures a job that already runs. -->
<scenario name="@NAME@" warmup="10m" objective="2m" seed="1">
  <!-- A host is a TaskManager, which is started when its slots are needed. -->
  <hosts name="taskmanager" count="16" cores="4" slots="4" price="0.2/h" boot="30s" idle="30s"/>

  <!-- A rescale or a failure restarts the whole job. -->
  <platform pause="job" restart="job" rescale="30s" pe-start="5s" failure-detection="50s"/>

  <!-- A generated day, in six hours. For your own load: file="orders.csv" values="count" -->
  <trace name="load" shape="daily" base="50/s" peak="300/s" period="6h" length="6h"/>

  <!-- Operators share slots, so the job needs as many as its widest has replicas. -->
  <application name="Orders" recovery="resume" checkpoint="1m">
    <operator name="read" kind="Source" trace="load" partitions="24" keys="uniform(10000)"
              cost="1ms"/>
    <operator name="enrich" kind="Work" input="read" route="key" key-groups="120"
              cost="10ms" wait="exponential(20ms)" parallelism="4" max-parallelism="60"/>
    <operator name="write" kind="Sink" input="enrich" pe="enrich"/>
  </application>

  <orchestrator policy="flink-autoscaler">
    <param name="restart.time" value="1m"/>
  </orchestrator>
</scenario>
