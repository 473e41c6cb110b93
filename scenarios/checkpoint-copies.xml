<!-- How often should checkpoints be copied to the backup site? Each copy of the ledger takes half of
     the link for a while, which delays the cameras' frames. Rare copies leave more to replay when
     the coast is cut off. Sweep it: see docs/sites.md. -->
<scenario name="checkpoint-copies" duration="1h" objective="2s" resolution="1m" seed="1">
  <platform metric-push="10s" pe-start="2s" failure-detection="2s"/>
  <link latency="20ms" bandwidth="2MB/s"/>

  <site name="coast" lease="9s">
    <host name="coast1" cores="2"/>
    <source name="cameras" type="Frame" class="global" rate="2/s" size="750kB" arrivals="even"/>
    <application name="Ledger" recovery="resume" checkpoint="2m" backup="lease">
      <operator name="payments" kind="Source" rate="2/s" arrivals="even" pe="ledger"/>
      <operator name="book" kind="Work" input="payments" cost="250ms" state="10MB" pe="ledger"/>
      <operator name="receipts" kind="Sink" input="book" pe="ledger"/>
    </application>
  </site>
  <site name="inland">
    <host name="inland1" cores="2"/>
    <inquiry name="watch" type="Frame"/>
  </site>

  <cip name="cameras" grantor="coast" grantee="inland">
    <allow ask="read"/>
  </cip>
  <cip name="standby" grantor="inland" grantee="coast">
    <allow ask="backup store"/>
  </cip>

  <faults>
    <partition site="coast" every="uniform(10m, 20m)" for="1m" until="50m"/>
  </faults>

  <expect name="the backup takes over at each cut" summary="takeovers" min="2"/>
</scenario>
