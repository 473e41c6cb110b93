<?xml version="1.0" encoding="UTF-8"?>
<gresources>
  <gresource prefix="/report">
    <file>dygraph.min.js</file>
    <file>page.html</file>
    <file>page.css</file>
    <file>dom.js</file>
    <file>format.js</file>
    <file>model.js</file>
    <file>table.js</file>
    <file>chart.js</file>
    <file>answer.js</file>
    <file>marks.js</file>
    <file>timeline.js</file>
    <file>snapshot.js</file>
    <file>hosts.js</file>
    <file>graph.js</file>
    <file>comparison.js</file>
    <file>ranking.js</file>
    <file>federation.js</file>
    <file>runs.js</file>
    <file>main.js</file>
  </gresource>
</gresources>
