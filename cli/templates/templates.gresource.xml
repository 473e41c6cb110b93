<?xml version="1.0" encoding="UTF-8"?>
<gresources>
  <gresource prefix="/spyhop/templates">
    <file>completion.bash</file>
    <file>consumer.xml</file>
    <file>flink.xml</file>
    <file>manual.1</file>
    <file>operator.c</file>
    <file>policy.c</file>
    <file>policy.py</file>
    <file>policy.xml</file>
    <file>scenario.xml</file>
  </gresource>
</gresources>
