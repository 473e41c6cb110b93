<!-- Three PEs of real code share one core. Only a calibration can tell what they cost. -->
<scenario name="contention" duration="14s" warmup="2s">
  <plugin file="digest.so"/>
  <hosts name="h" count="1" cores="1"/>
  <platform pe-start="1s" metric-push="500ms"/>
  <trace name="load" file="load.csv" values="rate"/>
  <application name="Shop">
    <operator name="orders" kind="Source" trace="load"/>
    <operator name="light" kind="Digest" input="orders" rounds="400000" queue="50"/>
    <operator name="heavy" kind="Digest" input="light" rounds="1200000" parallelism="2" queue="50"/>
    <operator name="out" kind="Sink" input="heavy"/>
  </application>
</scenario>
