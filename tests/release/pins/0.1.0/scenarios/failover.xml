<?xml version="1.0" encoding="UTF-8"?>
<!-- Adapting to failures. Three replicas compute trends over 600 s of generated trades, without
     checkpoints, and the active one crashes. The viewer shows the replica that the status file
     names, and compares every result with that of a calculator which never fails.
     For real: spyhop run failover.xml with a speed of 75. -->
<scenario name="failover" duration="26m" seed="1">
  <hosts name="h" count="4" cores="2"/>
  <platform pe-start="45s" failure-detection="60s" metric-push="10s"/>

  <application name="Market">
    <operator name="feed" kind="Source" rate="5/s" arrivals="even" pe="market"/>
    <operator name="trades" kind="TradeGenerator" input="feed" pe="market"/>
    <operator name="publish" kind="Export" input="trades" stream="trades" pe="market"/>
  </application>

  <!-- A replica that is down misses trades, and holds nobody else back. -->
  <application name="Trend">
    <operator name="trades" kind="Import" stream="trades" fields="symbol:text,price:real"
              overflow="drop" pe="calculator"/>
    <operator name="trend" kind="Trend" input="trades" key="symbol" pe="calculator"/>
    <operator name="publish" kind="Export" input="trend" stream="trends" pe="calculator"/>
  </application>

  <application name="Viewer">
    <operator name="trends" kind="Import" stream="trends" pe="viewer"
              fields="replica:text,symbol:text,min:real,max:real,mean:real,lower:real,upper:real"/>
    <operator name="trades" kind="Import" stream="trades" fields="symbol:text,price:real"
              pe="viewer"/>
    <operator name="reference" kind="Trend" input="trades" key="symbol" pe="viewer"/>
    <!-- For real, jobs start a moment apart, so their first windows differ. -->
    <operator name="view" kind="TrendViewer" input="trends; reference" judge-from="12m" pe="viewer"/>
    <operator name="screen" kind="FileSink" input="view" file="shown.csv" pe="viewer"/>
  </application>

  <orchestrator policy="failover"/>

  <faults>
    <crash at="13m" operator="trend"/>
  </faults>

  <expect name="wrong results shown" max="0" sql="
    SELECT max(value) FROM metrics WHERE name = 'shown_wrong'"/>
  <!-- Of the 4,200 trades that are judged, 300 pass before the crash is detected. -->
  <expect name="right results shown" min="3600" sql="
    SELECT max(value) FROM metrics WHERE name = 'shown_right'"/>
  <expect name="seconds for which the restarted replica is wrong" min="590" max="600" sql="
    SELECT max(value) FROM metrics WHERE name = 'wrong_span_s.replica-0'"/>
  <expect name="its right results in the last minute" min="100" sql="
    SELECT max(value) - min(value) FROM metrics WHERE name = 'right.replica-0' AND time_s >= 1500"/>
</scenario>
