<?xml version="1.0" encoding="UTF-8"?>
<!-- The job on which forecast.py compares autoscalers. It scales each trace to a mean of 16,000
     tuples a second, which keeps 16 replicas busy. -->
<scenario name="shelf" warmup="3d" seed="1" objective="60s" resolution="1d">
  <hosts name="h" count="8" cores="64"/>
  <platform pe-start="10s" rescale="30s" pause="job" restart="job"/>
  <trace name="load" file="load.csv" values="rate"/>
  <application name="Job">
    <operator name="source" kind="Source" trace="load"/>
    <operator name="work" kind="Work" input="source" cost="exponential(1ms)" parallelism="16"
              max-parallelism="400"/>
    <operator name="sink" kind="Sink" input="work"/>
  </application>
  <orchestrator policy="flink-autoscaler">
    <param name="vertex.max-parallelism" value="400"/>
  </orchestrator>
</scenario>
