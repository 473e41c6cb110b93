<?xml version="1.0" encoding="UTF-8"?>
<!-- Figure 7 of the ORCA paper (VLDB 2012). sn needs fb and tw submitted 20 s before; all needs those,
     fox and msnbc for 80 s. What is left unused is cancelled after 30 s, except fox. -->
<scenario name="dependencies" duration="10m" seed="1">
  <hosts name="h" count="3" cores="4"/>

  <application name="fb">
    <operator name="fb-feed" kind="Source" rate="10/s"/>
    <operator name="fb-export" kind="Export" input="fb-feed">
      <property name="topic" value="social"/>
    </operator>
  </application>
  <application name="tw">
    <operator name="tw-feed" kind="Source" rate="10/s"/>
    <operator name="tw-export" kind="Export" input="tw-feed">
      <property name="topic" value="social"/>
    </operator>
  </application>
  <application name="fox">
    <operator name="fox-feed" kind="Source" rate="10/s"/>
    <operator name="fox-export" kind="Export" input="fox-feed">
      <property name="topic" value="news"/>
    </operator>
  </application>
  <application name="msnbc">
    <operator name="msnbc-feed" kind="Source" rate="10/s"/>
    <operator name="msnbc-export" kind="Export" input="msnbc-feed">
      <property name="topic" value="news"/>
    </operator>
  </application>
  <application name="sn">
    <operator name="sn-import" kind="Import" subscription='topic == "social"'/>
    <operator name="sn-out" kind="Sink" input="sn-import"/>
  </application>
  <application name="all">
    <operator name="all-import" kind="Import" subscription='topic in ["social", "news"]'/>
    <operator name="all-out" kind="Sink" input="all-import"/>
  </application>

  <orchestrator policy="dependencies"/>
  <event at="0s" name="submit" value="all"/>
  <event at="0s" name="submit" value="sn"/>
  <event at="50s" name="cancel" value="fb"/>
  <event at="2m" name="cancel" value="all"/>
  <event at="3m" name="cancel" value="sn"/>
  <event at="200s" name="submit" value="sn"/>
  <event at="5m" name="cancel" value="sn"/>

  <!-- A simulation meets the lower bounds exactly. The rest is for real processes to start and end. -->
  <expect name="sn starts after 20 s" min="20" max="25"
          sql="SELECT time_s FROM events WHERE kind = 'job_submitted' AND subject = 'sn'"/>
  <expect name="all starts after 80 s" min="80" max="85"
          sql="SELECT time_s FROM events WHERE kind = 'job_submitted' AND subject = 'all'"/>
  <expect name="cancelling fb is refused while it feeds others" min="1" max="1"
          sql="SELECT count(*) FROM actions
               WHERE kind = 'cancel' AND subject = 'fb' AND outcome = 'refused'"/>
  <expect name="msnbc is collected 30 s after all" min="150" max="155"
          sql="SELECT time_s FROM events WHERE kind = 'job_cancelled' AND subject = 'msnbc'"/>
  <expect name="the second sn rescues fb, which goes 30 s after it" min="330" max="335"
          sql="SELECT time_s FROM events WHERE kind = 'job_cancelled' AND subject = 'fb'"/>
  <expect name="fox is never collected" min="0" max="0"
          sql="SELECT count(*) FROM events WHERE kind = 'job_cancelled' AND subject = 'fox'"/>
  <expect name="all reads four streams of 10/s for 40 s" min="1300" max="1800"
          sql="SELECT max(value) FROM metrics WHERE operator = 'all-out' AND name = 'tuples_in'"/>
</scenario>
