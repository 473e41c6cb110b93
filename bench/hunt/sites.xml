<?xml version="1.0" encoding="UTF-8"?>
<!-- Two jobs with backups at other sites. Whatever the faults, the one with a lease never works at
     two sites at once, and each works at exactly one in the end. -->
<scenario name="sites" duration="5m" seed="1">
  <platform pe-start="2s" failure-detection="2s" metric-push="1s"/>
  <link latency="20ms" bandwidth="100Mbit/s"/>

  <site name="coast" lease="9s">
    <hosts name="coast" count="2" cores="2"/>
    <application name="Payments" recovery="resume" checkpoint="5s" priority="2" backup="lease">
      <operator name="payments" kind="Source" rate="2/s" arrivals="even" keys="uniform(20)" pe="books"/>
      <operator name="book" kind="Sink" input="payments" state="2MB" pe="books"/>
    </application>
    <application name="Alerts" recovery="restart" priority="1" backup="available">
      <operator name="signals" kind="Source" rate="2/s" arrivals="even" pe="alerts"/>
      <operator name="alerts" kind="Sink" input="signals" pe="alerts"/>
    </application>
  </site>
  <site name="inland" reliability="0.999"><host name="inland1" cores="2"/></site>
  <site name="island" reliability="0.9"><host name="island1" cores="2"/></site>

  <cip name="standby" grantor="inland island" grantee="coast">
    <allow name="takeover" ask="backup" cores="2"/>
    <allow name="copies" ask="store" space="1GB"/>
  </cip>

  <expect name="seconds with two sites at the books" max="0" sql="
    SELECT count(*) FROM (SELECT 1 FROM metrics WHERE operator = 'book' AND name = 'tuples_in'
                          GROUP BY time_s HAVING count(DISTINCT site) > 1)"/>
  <expect name="sites at the books in the end" min="1" max="1" sql="
    SELECT count(DISTINCT site) FROM metrics WHERE operator = 'book' AND time_s > 295"/>
  <expect name="sites that send alerts in the end" min="1" max="1" sql="
    SELECT count(DISTINCT site) FROM metrics WHERE operator = 'alerts' AND time_s > 295"/>
</scenario>
