<?xml version="1.0" encoding="UTF-8"?>
<!-- Trading accuracy for speed. The accurate classifier takes 4 generated posts a second. The
     cheap one takes 40, but misreads the fifth of them that say "not bad" or "not good". For four
     minutes 8 a second arrive. For real: spyhop run switch.xml with a speed of 30. -->
<scenario name="switch" duration="9m" seed="1">
  <hosts name="h" count="1" cores="2"/>
  <platform metric-push="4s" failure-detection="1m"/>
  <trace name="load" shape="step" base="2/s" peak="8/s" at="2m" for="4m" length="9m"/>

  <application name="Classify">
    <operator name="feed" kind="Source" trace="load" pe="front"/>
    <operator name="posts" kind="PostGenerator" input="feed" pe="front"/>
    <operator name="choose" kind="Split" input="posts" by="switch" pe="front"/>
    <operator name="accurate" kind="SentimentClassifier" input="choose:0" method="phrases"
              wait="250ms" queue="50"/>
    <operator name="cheap" kind="SentimentClassifier" input="choose:1" method="keywords"
              wait="25ms" queue="50"/>
    <operator name="check" kind="Split" input="accurate cheap" conditions="sentiment == mood"
              pe="back"/>
    <operator name="right" kind="Sink" input="check:0" pe="back"/>
    <operator name="wrong" kind="Sink" input="check:1" pe="back"/>
  </application>

  <orchestrator policy="switch" poll="8s">
    <param name="latency" value="10s"/>
  </orchestrator>

  <expect name="p99 latency during the surge, once the policy has acted" max="10" sql="
    SELECT avg(value) FROM metrics
    WHERE operator = 'right' AND name = 'latency_p99_s' AND time_s BETWEEN 200 AND 360"/>
  <!-- A fifth of the surge's 1,920 posts. -->
  <expect name="mistakes" min="280" max="480" sql="
    SELECT max(value) FROM metrics WHERE operator = 'wrong' AND name = 'tuples_in'"/>
  <expect name="mistakes in the last 90 s" max="0" sql="
    SELECT max(value) - min(value) FROM metrics
    WHERE operator = 'wrong' AND name = 'tuples_in' AND time_s >= 450"/>
</scenario>
