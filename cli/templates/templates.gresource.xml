<?xml version="1.0" encoding="UTF-8"?>
<gresources>
  <gresource prefix="/spyhop/templates">
    <file>operator.c</file>
    <file>policy.c</file>
    <file>policy.py</file>
    <file>policy.xml</file>
    <file>scenario.xml</file>
  </gresource>
</gresources>
