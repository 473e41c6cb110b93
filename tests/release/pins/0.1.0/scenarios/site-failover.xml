<!-- The coast site is lost for good. The inland site resumes the critical job with its state and
     restarts the important one. The third job is dropped. -->
<scenario name="site-failover" duration="90s" resolution="3s" seed="1">
  <platform pe-start="2s" failure-detection="2s"/>
  <link latency="20ms" bandwidth="100Mbit/s"/>

  <site name="coast" lease="9s">
    <hosts name="coast" count="2" cores="2"/>
    <application name="Payments" recovery="resume" checkpoint="5s" priority="2" backup="lease">
      <operator name="payments" kind="Source" rate="200/s" count="14000" keys="uniform(20)"/>
      <operator name="sum" kind="Aggregate" input="payments" window="1h" state="2MB" pe="books"/>
      <operator name="totals" kind="FileSink" input="sum" file="totals.csv" pe="books"/>
    </application>
    <application name="Alerts" recovery="restart" priority="1" backup="available">
      <operator name="signals" kind="Source" rate="50/s" pe="alerts"/>
      <operator name="alerts" kind="Sink" input="signals" pe="alerts"/>
    </application>
    <application name="Thumbnails" recovery="terminate" priority="0">
      <operator name="images" kind="Source" rate="20/s" pe="thumbnails"/>
      <operator name="thumbnails" kind="Sink" input="images" pe="thumbnails"/>
    </application>
  </site>
  <site name="inland" reliability="0.999" operators="Source Aggregate FileSink Sink">
    <host name="inland1" cores="2"/>
  </site>
  <site name="island" reliability="0.9" operators="Source Aggregate FileSink Sink">
    <host name="island1" cores="2"/>
  </site>

  <cip name="standby" grantor="inland island" grantee="coast">
    <allow name="takeover" ask="backup" cores="2" price-per-core-hour="0.2"/>
    <allow name="copies" ask="store" space="1GB" price-per-gb="0.01"/>
  </cip>

  <faults>
    <site-down site="coast" at="41s"/>
  </faults>

  <expect summary="takeovers" min="2" max="2"/>
  <expect summary="takeover_s" max="15"/>
  <expect name="the critical job goes on from a checkpoint" min="1" max="1">
    SELECT count(*) FROM federation WHERE kind = 'took_over' AND subject = 'Payments'
      AND site = 'inland' AND detail LIKE 'from checkpoint%'
  </expect>
  <expect name="the third job is dropped" max="0">
    SELECT count(*) FROM metrics WHERE operator = 'thumbnails' AND time_s > 45
  </expect>
</scenario>
