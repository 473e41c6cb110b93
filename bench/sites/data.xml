<?xml version="1.0" encoding="UTF-8"?>
<!-- The vault keeps a copy of the depot's data, and lets anyone read what it has. The depot does not
     let the stranger read it. -->
<scenario name="data" duration="60s" seed="1" resolution="5s">
  <platform failure-detection="1s" metric-push="1s"/>
  <link latency="20ms"/>

  <site name="depot" lease="3s" refresh="2s">
    <host name="depot1"/>
    <data name="roads" type="Roads" class="global" count="200" rate="2/s" backup="true"/>
  </site>
  <site name="vault" lease="3s" refresh="2s"><host name="vault1"/></site>
  <site name="friend" lease="3s" refresh="2s">
    <host name="friend1"/>
    <inquiry name="route" type="Roads"/>
  </site>
  <site name="stranger" lease="3s" refresh="2s">
    <host name="stranger1"/>
    <inquiry name="spy" type="Roads"/>
  </site>

  <cip name="depot" grantor="depot" grantee="vault friend"><allow ask="read"/></cip>
  <cip name="vault" grantor="vault" grantee="*"><allow ask="read store"/></cip>
</scenario>
