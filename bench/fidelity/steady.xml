<!-- A computing step and a remote call in a row, on two hosts, under a steady load. -->
<scenario name="steady" duration="60s" warmup="8s">
  <hosts name="h" count="2" cores="1"/>
  <platform latency="2ms" pe-start="3s"/>
  <trace name="load" file="load.csv" values="rate"/>
  <application name="Shop">
    <operator name="orders" kind="Source" trace="load" host="h1"/>
    <operator name="parse" kind="Work" input="orders" cost="gamma(4ms,2ms)" host="h2"/>
    <operator name="price" kind="Work" input="parse" wait="gamma(20ms,8ms)" parallelism="3" host="h1"/>
    <operator name="out" kind="Sink" input="price" host="h1"/>
  </application>
</scenario>
