<!-- A fixed capacity of 200 a second, which the predicted load passes for a while. -->
<scenario name="overload" duration="60s" warmup="8s">
  <hosts name="h" count="2" cores="1"/>
  <platform latency="2ms" pe-start="3s"/>
  <trace name="load" file="load.csv" values="rate"/>
  <application name="Shop">
    <operator name="orders" kind="Source" trace="load"/>
    <operator name="price" kind="Work" input="orders" wait="gamma(10ms,3ms)" parallelism="2" queue="50"/>
    <operator name="out" kind="Sink" input="price"/>
  </application>
</scenario>
