<!-- The job counts on when it is back, so the load does not seem to fall. -->
<scenario duration="120s">
  <site name="home">
    <application name="A">
      <operator name="s" kind="Source" rate="100/s"/>
      <operator name="k" kind="Sink" input="s"/>
    </application>
  </site>
  <faults><site-down site="home" at="60s" for="10s"/></faults>
  <expect name="no negative rate" min="0">SELECT min(min) FROM metrics WHERE name='offered_per_s'</expect>
  <expect name="rates after the return" min="50" max="150">SELECT avg(value) FROM metrics WHERE name='offered_per_s' AND time_s&gt;75</expect>
</scenario>
