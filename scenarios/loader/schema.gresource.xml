<?xml version="1.0" encoding="UTF-8"?>
<gresources>
  <gresource prefix="/spyhop/scenarios">
    <file>scenario.xsd</file>
  </gresource>
</gresources>
