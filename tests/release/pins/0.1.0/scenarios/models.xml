<!-- One inquiry, to be swept over the models of cooperation. A far site has the camera and a price
     for everything. The home site could do the work itself, for nothing and twice as fast. -->
<scenario name="models" duration="5m" warmup="10s" seed="1">
  <link latency="40ms" bandwidth="20Mbit/s"/>

  <site name="far">
    <hosts name="far" count="2" cores="1"/>
    <source name="camera" type="Frame" class="global" rate="100/s" size="20kB"/>
    <processor name="detect" takes="Frame" gives="Sighting" cost="exponential(5ms)" selectivity="0.05"/>
  </site>
  <site name="home">
    <host name="home1" cores="4" speed="2"/>
    <processor name="detect" takes="Frame" gives="Sighting" cost="exponential(5ms)" selectivity="0.05"/>
    <inquiry name="watch" type="Sighting" model="plan"/>
  </site>

  <cip name="deal" grantor="far" grantee="home">
    <allow name="streams" ask="read" class="global" price-per-gb="0.02"/>
    <allow name="cores" ask="run" price-per-core-hour="0.5" price-per-host-hour="0.8"/>
  </cip>
</scenario>
