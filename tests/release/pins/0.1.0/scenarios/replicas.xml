<?xml version="1.0" encoding="UTF-8"?>
<!-- Something to hunt in: three replicas, and a status file that names the one to trust. Whatever
     the faults, it should soon name one that runs, if any has done for 2 s. -->
<scenario name="replicas" duration="20m" seed="1">
  <hosts name="h" count="3" cores="2"/>
  <platform pe-start="20s" failure-detection="5s" metric-push="30s"/>

  <application name="Quotes">
    <operator name="feed" kind="Source" rate="10/m" pe="quotes"/>
    <operator name="out" kind="Sink" input="feed" pe="quotes"/>
  </application>

  <orchestrator policy="failover">
    <param name="application" value="Quotes"/>
    <param name="exclusive" value="false"/>
  </orchestrator>

  <expect name="the active replica runs, if any does" after="fault" within="12s" min="1" signal="
    WITH roles AS (SELECT seq, ended_s, detail ->> 'text' AS text FROM actions
                   WHERE kind = 'status' AND outcome = 'done'),
         up AS MATERIALIZED (SELECT job, time_s, until_s FROM pes WHERE state = 'running'),
         times AS (SELECT time_s AS t FROM pes UNION SELECT time_s + 2 FROM up
                   UNION SELECT ended_s FROM roles)
    SELECT t, NOT EXISTS (SELECT 1 FROM up WHERE time_s + 2 &lt;= t AND t &lt; until_s)
           OR EXISTS (SELECT 1 FROM up WHERE time_s &lt;= t AND t &lt; until_s AND instr(
                  (SELECT text FROM roles WHERE ended_s &lt;= t ORDER BY seq DESC LIMIT 1),
                  job || ' active'))
    FROM times"/>
</scenario>
