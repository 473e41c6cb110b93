<?xml version="1.0" encoding="UTF-8"?>
<gresources>
  <gresource prefix="/spyhop/traces">
    <file>sql/choose.sql</file>
    <file>sql/failures.sql</file>
    <file>sql/load.sql</file>
  </gresource>
</gresources>
