<!-- Six replicas call a database that serves three at a time, and saturates at 150 a second. -->
<scenario name="service" duration="60s" warmup="8s">
  <hosts name="h" count="2" cores="4"/>
  <platform latency="2ms" pe-start="3s"/>
  <service name="db" capacity="3"/>
  <trace name="load" file="load.csv" values="rate"/>
  <application name="Shop">
    <operator name="orders" kind="Source" trace="load"/>
    <operator name="price" kind="Work" input="orders" wait="gamma(20ms,6ms)" calls="db"
              parallelism="6" queue="20"/>
    <operator name="out" kind="Sink" input="price"/>
  </application>
</scenario>
