<?xml version="1.0" encoding="UTF-8"?>
<!-- A steady load. The autoscaler should never shrink on metrics that it does not have. -->
<scenario name="steady" duration="20m" seed="1">
  <hosts name="h" count="2" cores="8"/>
  <platform pe-start="2s" rescale="10s" failure-detection="5s" metric-push="10s"/>

  <application name="Shop">
    <operator name="orders" kind="Source" rate="1/s" arrivals="even"/>
    <operator name="price" kind="Work" input="orders" cost="2400ms" queue="10" parallelism="3"
              max-parallelism="8"/>
    <operator name="out" kind="Sink" input="price"/>
  </application>

  <orchestrator policy="hpa" poll="15s">
    <param name="scaleDown.stabilizationWindowSeconds" value="60"/>
  </orchestrator>

  <expect name="scale-downs in the dark" max="0" sql="
    SELECT count(*) FROM actions JOIN faults ON faults.kind = 'metrics_lost' AND faults.subject = ''
    WHERE actions.kind = 'rescale' AND actions.detail ->> 'to' &lt; actions.detail ->> 'from'
      AND actions.time_s BETWEEN faults.time_s + 30 AND faults.time_s + faults.duration_s"/>
</scenario>
