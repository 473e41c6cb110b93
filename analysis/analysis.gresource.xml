<?xml version="1.0" encoding="UTF-8"?>
<gresources>
  <gresource prefix="/analysis">
    <file>sql/activity.sql</file>
    <file>sql/calibrate.sql</file>
    <file>sql/compare.sql</file>
    <file>sql/expect.sql</file>
    <file>sql/hunt.sql</file>
    <file>sql/read.sql</file>
    <file>sql/sites.sql</file>
    <file>sql/report.sql</file>
    <file>sql/report_sites.sql</file>
    <file>sql/runs.sql</file>
    <file>sql/sweep.sql</file>
    <file>sql/tables.sql</file>
    <file>sql/tune.sql</file>
    <file>sql/twin.sql</file>
    <file>sql/views.sql</file>
    <file>sql/write.sql</file>
  </gresource>
</gresources>
