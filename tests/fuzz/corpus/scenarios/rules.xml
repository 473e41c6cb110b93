<scenario duration="1m" warmup="1s">
  <hosts name="h" count="2" tags="a"/>
  <service name="db" capacity="2"/>
  <application name="A" fusion="auto">
    <param name="n" default="2"/>
    <pool name="p" hosts="h1"/>
    <composite name="C" inputs="x" output="t:1; w">
      <operator name="t" kind="Split" input="x"/>
      <operator name="w" kind="Work" input="t" cost="field(a,1ms,3)" calls="db" wait="1ms"/>
    </composite>
    <operator name="s" kind="Source" rate="1/s" keys="zipf(9,1)" fields="a:int"/>
    <instance name="c" type="C" input="s" parallelism="${n}" pool="p"/>
    <operator name="o" kind="Sink" input="c; c:1" key="a"/>
    <set operator="c.*" queue="5"/>
  </application>
  <orchestrator>
    <rules>
      <param name="high" default="0.8" min="0" max="1"/>
      <rule name="up" when="scalable and busy > high" for="30s" cooldown="1m">
        <rescale to="parallelism + 1"/>
      </rule>
      <rule on="timer" every="10s"><control operator="o" command="say" argument="at {time}"/></rule>
    </rules>
  </orchestrator>
  <faults><crash at="1s" operator="c.w"/></faults>
</scenario>
