<?xml version="1.0" encoding="UTF-8"?>
<!-- Give this file to `spyhop sim` as its policy. Failed PEs are restarted. -->
<rules name="mine" summary="Keeps replicas near a target busy share">
  <param name="target" default="0.6" min="0.05" max="1" help="the share of time to be busy"/>
  <param name="slack" default="0.2" min="0" max="1" help="how far off is near enough"/>

  <rule name="off-target"
        when="scalable &amp;&amp; (busy - target >= slack || target - busy >= slack)">
    <rescale to="parallelism * busy / target"/>
  </rule>
</rules>
