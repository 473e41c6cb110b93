<scenario name="tour" duration="100s">
  <hosts name="h" count="2" cores="2" tags="general"/>
  <application name="Shop">
    <param name="rate" default="1/s"/>
    <operator name="orders" kind="Source" rate="${rate}" arrivals="even"/>
    <operator name="price" kind="Work" input="orders" cost="5ms"/>
    <operator name="shed" kind="Shed" input="price"/>
    <operator name="out" kind="Sink" input="shed"/>
  </application>
  <command name="greet" run="echo" duration="2s" output="hello"/>
  <event at="40s" name="go" value="é &quot;x&quot;"/>
  <faults><crash at="70s" operator="out"/></faults>
</scenario>
