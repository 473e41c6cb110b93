<?xml version="1.0" encoding="UTF-8"?>
<!-- A job that may go to any of three partners. The scenario has no <expect>, so a hunt also tries
     faults that never end, and actions. -->
<scenario name="jobs" duration="60s" seed="1" resolution="5s">
  <platform pe-start="500ms" failure-detection="1s" metric-push="1s"/>
  <link latency="20ms"/>

  <site name="coast" lease="3s" refresh="2s">
    <host name="coast1" slots="1"/>
    <application name="Payments" recovery="resume" checkpoint="3s" backup="lease">
      <operator name="payments" kind="Source" rate="1/s" arrivals="even" pe="books"/>
      <operator name="book" kind="FileSink" input="payments" file="payments.csv" pe="books"/>
    </application>
    <orchestrator poll="1s"/>
  </site>
  <site name="inland" lease="3s" refresh="2s" reliability="0.999" operators="Source FileSink">
    <host name="inland1" slots="2"/>
  </site>
  <site name="island" lease="3s" refresh="2s" reliability="0.99" operators="Source FileSink">
    <host name="island1" slots="2"/>
  </site>
  <site name="summit" lease="3s" refresh="2s" reliability="0.9" operators="Source FileSink">
    <host name="summit1" slots="2"/>
  </site>

  <cip name="standby" grantor="inland island summit" grantee="coast">
    <allow ask="backup offload store"/>
  </cip>
</scenario>
