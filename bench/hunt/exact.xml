<?xml version="1.0" encoding="UTF-8"?>
<!-- A job that resumes, under an autoscaler. Whatever the faults, it commits each tuple once. -->
<scenario name="exact" seed="1">
  <hosts name="h" count="3" cores="4"/>
  <platform latency="1ms" pe-start="2s" rescale="4s" failure-detection="3s" metric-push="5s"
            snapshot="10MB/s" checkpoint-store="2MB/s" restore="2MB/s"/>

  <application name="Orders" recovery="resume" checkpoint="10s">
    <operator name="orders" kind="Source" rate="4/s" count="600" keys="zipf(20,0.5)" partitions="2"/>
    <operator name="price" kind="Work" input="orders" cost="exponential(400ms)" route="key"
              state="2MB" queue="8" max-parallelism="6"/>
    <operator name="ledger" kind="FileSink" input="price" file="ledger.csv"/>
  </application>

  <orchestrator policy="ds2" poll="10s"><param name="target" value="0.7"/></orchestrator>
  <expect summary="tuples_committed" min="600" max="600"/>
</scenario>
