<?xml version="1.0" encoding="UTF-8"?>
<!-- Adapting to the data. Generated posts are filtered, classified and matched to known causes of
     complaint. Near epoch 250 people begin to complain about the antenna, which is not among them.
     For real: spyhop run sentiment.xml with a speed of 100. -->
<scenario name="sentiment" duration="28m" seed="1">
  <hosts name="h" count="1" cores="2"/>
  <platform metric-push="5s" failure-detection="3m"/>

  <application name="Sentiment">
    <operator name="feed" kind="Source" rate="20/s" arrivals="even" pe="read"/>
    <operator name="posts" kind="PostGenerator" input="feed" pe="read"
              new-cause="antenna" from-post="24000" spread-posts="2400"/>
    <operator name="product" kind="Filter" input="posts" condition="product == 'phone'" pe="read"/>
    <operator name="classify" kind="SentimentClassifier" input="product" pe="read"/>
    <operator name="negative" kind="Filter" input="classify" condition="sentiment &lt; 0" pe="read"/>

    <operator name="archive" kind="StoreSink" input="negative" pe="read" store="complaints.db"
              setup="CREATE TABLE IF NOT EXISTS complaints (product TEXT, text TEXT)"
              sql="INSERT INTO complaints VALUES (?, ?)" values="product, text"/>

    <operator name="match" kind="CauseMatcher" input="negative" causes="flash screen"/>
    <operator name="count" kind="Aggregate" input="match" key="cause" label="cause" window="1m"
              pe="report"/>
    <operator name="report" kind="FileSink" input="count" file="causes.csv" pe="report"/>
  </application>

  <!-- A batch job over the latest complaints. It takes 30 s. -->
  <application name="Recompute">
    <operator name="stored" kind="StoreSource" store="complaints.db" fields="product:text,text:text"
              setup="CREATE TABLE IF NOT EXISTS complaints (product TEXT, text TEXT)"
              sql="SELECT product, text FROM complaints ORDER BY rowid DESC LIMIT 300" pe="batch"/>
    <operator name="mine" kind="CauseMiner" input="stored" wait="100ms" pe="batch"/>
  </application>

  <orchestrator policy="sentiment" poll="5s"/>

  <expect name="unknown to known, before the antenna" max="0.2" sql="
    SELECT max(value) FILTER (WHERE name = 'unknown') / max(value) FILTER (WHERE name = 'known')
    FROM metrics WHERE operator = 'match' AND time_s &lt; 1200"/>
  <expect name="unknown to known, in the last three minutes" max="0.2" sql="
    WITH gain AS (SELECT name, max(value) - min(value) AS complaints FROM metrics
                  WHERE operator = 'match' AND time_s >= 1500 GROUP BY name)
    SELECT unknown.complaints / known.complaints FROM gain AS unknown, gain AS known
    WHERE unknown.name = 'unknown' AND known.name = 'known'"/>
  <expect name="complaints matched to the antenna" min="750" sql="
    SELECT max(value) FROM metrics WHERE operator = 'match' AND name = 'cause_antenna'"/>
  <expect name="models loaded" min="1" max="1" sql="
    SELECT max(value) FROM metrics WHERE operator = 'match' AND name = 'reloads'"/>
</scenario>
