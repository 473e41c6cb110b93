<?xml version="1.0" encoding="UTF-8"?>
<!-- Figures 2, 3 and 5 of the ORCA paper (VLDB 2012). Two instances of one composite lie in three
     PEs that cut across them, and a scope picks operators by where they are in the logical graph. -->
<scenario name="composites" duration="2m" seed="1">
  <hosts name="h" count="2" cores="4"/>
  <platform pe-start="1s"/>

  <composite name="composite1" inputs="in" output="op6">
    <param name="head"/>
    <param name="tail"/>
    <operator name="op3" kind="Split" input="in" outputs="2" pe="${head}"/>
    <operator name="op4" kind="Work" input="op3:0" cost="1ms" pe="${tail}"/>
    <operator name="op5" kind="Work" input="op3:1" cost="1ms" pe="${tail}"/>
    <operator name="op6" kind="Merge" input="op4 op5" pe="${tail}"/>
  </composite>

  <application name="Figure2">
    <operator name="op1" kind="Source" rate="100/s" pe="pe1" host="h1"/>
    <operator name="op2" kind="Source" rate="100/s" pe="pe1"/>
    <instance name="first" type="composite1" input="op1" head="pe1" tail="pe2"/>
    <instance name="second" type="composite1" input="op2" head="pe1" tail="pe3"/>
    <!-- A Merge outside composite1, which the scope must leave out. -->
    <operator name="op7" kind="Merge" input="first" pe="pe2" host="h1"/>
    <operator name="op8" kind="Sink" input="op7" pe="pe2"/>
    <operator name="op9" kind="Sink" input="second" pe="pe3" host="h2"/>
  </application>

  <orchestrator policy="composites"/>
  <faults>
    <crash at="1m" operator="second.op4"/>
  </faults>

  <expect name="the scope yields op3 and op6 of both instances" min="4" max="4"
          sql="SELECT count(DISTINCT subject) FROM events WHERE kind = 'operator_metric'
               AND subject IN ('first.op3', 'first.op6', 'second.op3', 'second.op6')"/>
  <expect name="and nothing else" min="4" max="4"
          sql="SELECT count(DISTINCT subject || json_extract(detail, '$.metric')) FROM events
               WHERE kind = 'operator_metric'"/>
  <expect name="three PEs on two hosts" min="1"
          sql="SELECT count(DISTINCT pe) = 3 AND count(DISTINCT host) = 2 FROM pes"/>
  <expect name="the failed PE is restarted" min="1" max="1"
          sql="SELECT count(*) FROM actions
               WHERE kind = 'restart_pe' AND subject = 'Figure2/pe3' AND outcome = 'done'"/>
</scenario>
