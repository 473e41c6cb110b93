<!-- A keyed count that loses a PE, then a checkpoint and a host, and still commits each row once. -->
<scenario name="resume" seed="1">
  <hosts name="h" count="3" cores="2"/>
  <platform pe-start="1s" failure-detection="2s" bandwidth="1Gbit/s"
            snapshot="500MB/s" checkpoint-store="100MB/s" restore="100MB/s"/>
  <application name="Orders" recovery="resume" checkpoint="5s">
    <operator name="orders" kind="Source" rate="200/s" count="10000" keys="zipf(100,0.8)"/>
    <operator name="price" kind="Work" input="orders" cost="exponential(500us)"/>
    <operator name="count" kind="Aggregate" input="price" window="10s" parallelism="2" state="20MB"/>
    <operator name="totals" kind="FileSink" input="count" file="totals.csv"/>
    <operator name="ledger" kind="FileSink" input="price" file="ledger.csv"/>
  </application>
  <faults>
    <crash at="13s" operator="count"/>
    <torn-checkpoint at="35s"/>
    <host-down at="35s" host="h1"/>
  </faults>
  <expect summary="rollbacks" min="2" max="2"/>
  <expect summary="checkpoints_torn" min="1" max="1"/>
</scenario>
